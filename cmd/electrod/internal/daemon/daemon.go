// Package daemon wires the parts together and runs them, for each subcommand that opens the index.
package daemon

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/datadir"
	"electrod/cmd/electrod/internal/health"
	"electrod/cmd/electrod/internal/nodes"
	"electrod/internal/progress"
	"electrod/internal/status"
	"electrod/query/scan"
	"electrod/server"
	"electrod/server/certs"
	"electrod/server/discovery"
	"electrod/server/limits"
	"electrod/server/web"
	"electrod/store"
	"electrod/store/mempooldb"
	"electrod/sync/live"
	"electrod/sync/view"
)

// Daemon is one run of one subcommand.
type Daemon struct {
	settings atomic.Pointer[config.Config] // in force; a reload replaces them
	version  string
	plan     plan

	log      *slog.Logger
	logLevel slog.LevelVar
	display  *progress.Display
	progress progress.Tracker
	metrics  *prometheus.Registry

	dir         *datadir.Dir
	nodes       *nodes.Set
	saved       *savedTxs
	certificate *certs.Keeper

	troubles    *status.Troubles
	checks      *health.Checks
	verdict     *health.Verdict
	nodeWatcher *health.NodeWatcher
	watchdog    health.Watchdog

	// These are set once the index is open, or once the first sync is over.
	store     *store.Store
	mempoolDB *mempooldb.DB
	feed      view.Feed
	follower  atomic.Pointer[live.Follower]

	// These are set only by Serve.
	limiter  *limits.Limiter
	server   *server.Server
	web      *web.Server
	internet discovery.Internet

	scans         *scan.Service
	foldingToExit atomic.Bool // `index` has no other progress to show meanwhile
	draining      atomic.Bool
}

func (d *Daemon) config() *config.Config { return d.settings.Load() }

// New touches nothing yet. Logs and progress go to stderr.
func New(c *config.Config, version string, stderr io.Writer) *Daemon {
	d := &Daemon{
		version: version,
		scans:   scan.NewService(),
		plan:    newPlan(c),
		display: progress.NewDisplay(stderr),
		metrics: prometheus.NewRegistry(),
	}
	d.settings.Store(c)
	d.logLevel.Set(c.Log.Level)
	d.log = newLogger(c.Log.Format, &d.logLevel, d.display)
	d.internet = discovery.RealInternet{TorProxy: c.Discovery.TorProxy}
	d.troubles = status.NewTroubles(d.log)
	for _, warning := range c.Warnings {
		d.log.Warn(warning)
	}
	d.dir = datadir.New(c.DataDir, c.Network, d.log)
	d.nodes = nodes.New(c, nodes.Index{Anchor: d.anchor, HeightOf: d.heightOf}, d.plan.rawBlockCache, d.log)
	d.saved = &savedTxs{config: c, nodes: d.nodes, troubles: d.troubles, log: d.log}
	certFile, keyFile := c.CertificateFiles()
	d.certificate = certs.NewKeeper(certFile, keyFile, d.log)
	d.checks = health.NewChecks(c, d.dir, d.nodes, d.certificate)
	d.nodeWatcher = health.NewNodeWatcher(d.checks, d.troubles, d.log)
	d.verdict = health.NewVerdict(health.VerdictConfig{
		Node: d.nodes.Client, NodeProblem: d.nodes.Monitor.Problem, Follower: d.followerHealth,
		Progress: &d.progress, Fault: d.fault, OfflineAfter: c.Node.OfflineAfter, Log: d.log,
	})
	return d
}

func newLogger(format string, level slog.Leveler, out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// run calls main, then ends the goroutines that it started, and only then frees what they used.
func (d *Daemon) run(ctx context.Context, main func(context.Context, *sync.WaitGroup) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { d.display.Run(ctx, &d.progress, d.log) })
	tasks.Go(func() { d.nodes.Failover.Run(ctx) })
	err := main(ctx, &tasks)
	cancel()
	tasks.Wait()
	d.close()
	return d.dir.AdviseOnDamage(err)
}

// close frees whatever has been opened. Nothing may still be using it.
func (d *Daemon) close() {
	d.feed.Publish(nil, nil)
	d.nodes.Close()
	if d.mempoolDB != nil {
		d.mempoolDB.Close()
	}
	d.saved.close()
	if d.store != nil {
		d.store.Close()
	}
	d.dir.Close()
}
