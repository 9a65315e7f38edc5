// Package daemon wires the parts together and runs them, for each subcommand that opens the index.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/health"
	"electrod/fetch"
	"electrod/fetch/blockfiles"
	"electrod/fetch/peers"
	"electrod/fetch/through"
	"electrod/internal/disk"
	"electrod/internal/progress"
	"electrod/internal/status"
	"electrod/node"
	"electrod/query"
	"electrod/server"
	"electrod/server/certs"
	"electrod/server/discovery"
	"electrod/server/limits"
	"electrod/server/web"
	"electrod/store"
	"electrod/sync/keeper"
	"electrod/sync/live"
	"electrod/sync/view"
)

// Daemon is one run of one subcommand.
type Daemon struct {
	config  *config.Config                // as at the start
	current atomic.Pointer[config.Config] // as last reloaded
	version string
	plan    plan

	log      *slog.Logger
	logLevel slog.LevelVar
	display  *progress.Display
	progress progress.Tracker
	metrics  *prometheus.Registry
	troubles *status.Troubles
	health   *health.Checker

	node      *node.Client
	fetcher   *fetch.Fetcher
	monitor   *node.Monitor
	failover  *node.Failover
	peers     *peers.Pool               // nil unless pruned blocks are fetched from them
	through   *through.Downloader       // nil unless they are fetched through the node
	inspected atomic.Pointer[store.Tip] // the index's, before it is opened
	rechecks  rechecks

	blockFiles atomic.Pointer[blockfiles.Files] // nil until the index is open, or if they are not to be read

	keeper        atomic.Pointer[keeper.Keeper] // nil until the index is open, or if nothing is to be saved
	tweaksProblem atomic.Pointer[query.TweaksProblem]
	foldingToExit atomic.Bool // `index` has no other progress to show meanwhile
	draining      atomic.Bool
	watchdog      watchdog
	certificate   *certs.Keeper
	limiter       *limits.Limiter
	server        *server.Server
	web           *web.Server
	internet      discovery.Internet
	follower      atomic.Pointer[live.Follower]

	lock      *disk.LockedDir // the data directory
	store     *store.Store
	mempoolDB *store.MempoolDB
	walletDB  *store.WalletDB
	feed      view.Feed
	diskError atomic.Pointer[error] // while waiting for room
}

// New touches nothing yet. Logs and progress go to stderr.
func New(c *config.Config, version string, stderr io.Writer) *Daemon {
	d := &Daemon{
		config:  c,
		version: version,
		plan:    newPlan(c),
		display: progress.NewDisplay(stderr),
		metrics: prometheus.NewRegistry(),
	}
	d.current.Store(c)
	d.logLevel.Set(c.Log.Level)
	d.log = newLogger(c.Log.Format, &d.logLevel, d.display)
	d.internet = discovery.RealInternet{TorProxy: c.Discovery.TorProxy}
	d.troubles = status.NewTroubles(d.log)
	d.rechecks.wake = make(chan struct{}, 1)
	for _, warning := range c.Warnings {
		d.log.Warn(warning)
	}
	nodes := nodeOptions(c)
	d.node = node.New(nodes[0], nodes[1:]...)
	d.failover = node.NewFailover(d.node, d.anchor, d.log)
	d.setUpFetching()
	d.monitor = node.NewMonitor(d.log)
	d.health = health.New(health.Config{
		Node: d.node, NodeProblem: d.monitor.Problem, Follower: d.followerHealth, Progress: &d.progress, Fault: d.fault,
		OfflineAfter: c.Node.OfflineAfter, Log: d.log,
	})
	certFile, keyFile := certificateFiles(c)
	d.certificate = certs.NewKeeper(certFile, keyFile, d.log)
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
	tasks.Go(func() { d.failover.Run(ctx) })
	err := main(ctx, &tasks)
	cancel()
	tasks.Wait()
	d.close()
	return d.adviseOnDamage(err)
}

// adviseOnDamage adds the cure for a damaged index. Where there is no index, the damage is in a snapshot.
func (d *Daemon) adviseOnDamage(err error) error {
	if !errors.Is(err, store.ErrDamaged) || d.lacksIndex() {
		return err
	}
	index := store.Dir(d.config.DataDir)
	return fmt.Errorf("%w; check the disk, then delete %s, and restore a snapshot or let it sync again", err, index)
}

// close frees whatever has been opened. Nothing may still be using it.
func (d *Daemon) close() {
	d.feed.Publish(nil, nil)
	d.closeBlockFiles()
	if d.mempoolDB != nil {
		d.mempoolDB.Close()
	}
	if d.walletDB != nil {
		d.walletDB.Close()
	}
	if d.store != nil {
		d.store.Close()
	}
	if d.lock != nil {
		_ = d.lock.Close()
	}
	d.closeNodes()
}
