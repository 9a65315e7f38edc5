// Package daemon wires the parts together and runs them, for each subcommand that opens the index.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/progress"
	"electrod/node"
	"electrod/server"
	"electrod/server/certs"
	"electrod/store"
	"electrod/sync/live"
	"electrod/sync/view"
)

// Daemon is one run of one subcommand.
type Daemon struct {
	config  *config.Config
	version string
	plan    plan

	log      *slog.Logger
	display  *progress.Display
	progress progress.Tracker
	metrics  *prometheus.Registry

	node    *node.Client
	txs     *node.TxFetcher
	monitor *node.Monitor

	foldingToExit atomic.Bool // `index` has no other progress to show meanwhile
	draining      atomic.Bool
	watchdog      watchdog
	certificate   *certs.Keeper
	server        *server.Server
	follower      atomic.Pointer[live.Follower]

	lock      *os.File // of the data directory
	store     *store.Store
	mempoolDB *store.MempoolDB
	feed      view.Feed
	diskError atomic.Pointer[error] // while waiting for room
}

// New touches nothing yet. Logs and progress go to stderr.
func New(c *config.Config, version string, stderr io.Writer) *Daemon {
	d := &Daemon{config: c, version: version, plan: newPlan(c), display: progress.NewDisplay(stderr), metrics: prometheus.NewRegistry()}
	options := &slog.HandlerOptions{Level: c.Log.Level}
	if d.log = slog.New(slog.NewTextHandler(d.display, options)); c.Log.Format == "json" {
		d.log = slog.New(slog.NewJSONHandler(d.display, options))
	}
	for _, warning := range c.Warnings {
		d.log.Warn(warning)
	}
	d.node = node.New(node.Options{
		URL: c.Node.URL, Network: c.Network, Timeout: c.Node.Timeout,
		User: c.Node.User, Password: c.Node.Password, CookieFiles: c.CookieFiles(),
	})
	d.txs, d.monitor = node.NewTxFetcher(d.node, d.plan.rawBlockCache), node.NewMonitor(d.log)
	certFile, keyFile := certificateFiles(c)
	d.certificate = certs.NewKeeper(certFile, keyFile, d.log)
	return d
}

// Index brings the index to the node's tip.
func (d *Daemon) Index(ctx context.Context) error {
	return d.index(ctx, func(context.Context) error { return nil })
}

func (d *Daemon) index(ctx context.Context, prepare func(context.Context) error) error {
	err := d.run(ctx, func(ctx context.Context, tasks *sync.WaitGroup) error {
		if err := prepare(ctx); err != nil {
			return err
		}
		tasks.Go(func() { d.watchdog.run(ctx, d.vitals, d.log) })
		if err := d.open(ctx); err != nil {
			return err
		}
		follower, err := d.firstSync(ctx)
		if err != nil {
			return err
		}
		if err := d.retryWhenFull(ctx, follower.CatchUp); err != nil {
			return err
		}
		d.foldingToExit.Store(true)
		if err := d.retryWhenFull(ctx, func(ctx context.Context) error { return d.foldIfDue(ctx, 0) }); err != nil {
			return err
		}
		tip := d.store.Tip()
		d.log.Info("the index is at the node's tip", "height", tip.Height, "transactions", tip.Next)
		return nil
	})
	if errors.Is(err, context.Canceled) {
		return errors.New("stopped before the tip; run electrod index to resume")
	}
	return err
}

// run calls main, then ends the goroutines that it started, and only then frees what they used.
func (d *Daemon) run(ctx context.Context, main func(context.Context, *sync.WaitGroup) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { d.display.Run(ctx, &d.progress, d.log) })
	err := main(ctx, &tasks)
	cancel()
	tasks.Wait()
	d.close()
	if errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w; check the disk, then delete %s, and restore a snapshot or let it sync again", err, store.Dir(d.config.DataDir))
	}
	return err
}

// close frees whatever has been opened. Nothing may still be using it.
func (d *Daemon) close() {
	d.feed.Publish(nil, nil)
	if d.mempoolDB != nil {
		d.mempoolDB.Close()
	}
	if d.store != nil {
		d.store.Close()
	}
	if d.lock != nil {
		_ = d.lock.Close()
	}
	d.node.Close()
}
