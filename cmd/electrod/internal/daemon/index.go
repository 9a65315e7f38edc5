package daemon

import (
	"context"
	"errors"
	"sync"
)

// Index brings the index to the node's tip.
func (d *Daemon) Index(ctx context.Context) error { return d.run(ctx, d.index) }

func (d *Daemon) index(ctx context.Context, tasks *sync.WaitGroup) error {
	tasks.Go(func() { d.watchdog.Run(ctx, d.activity, d.troubles) })
	err := d.reachTip(ctx, tasks)
	if errors.Is(err, context.Canceled) {
		return errors.New("stopped before the tip; run electrod index to resume")
	}
	return err
}

func (d *Daemon) reachTip(ctx context.Context, tasks *sync.WaitGroup) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	if err := d.saved.open(ctx, tasks, d.store, d.server); err != nil {
		return err
	}
	d.managePruning(ctx, tasks)
	d.buildTweaks(ctx, tasks)
	follower, err := d.firstSync(ctx)
	if err != nil {
		return err
	}
	stopScan := d.nodes.ScanBlockFiles(ctx)
	defer stopScan()
	if err := d.dir.RetryWhenFull(ctx, follower.CatchUp); err != nil {
		return err
	}
	if d.config().Index.SilentPayments {
		catchUp := func() error { return d.tweakBuilder().CatchUp(ctx, d.log, d.reportTweaks) }
		if err := d.nodes.Monitor.RetryWhileAway(ctx, catchUp); err != nil {
			return err
		}
	}
	if err := d.nodes.Monitor.RetryWhileAway(ctx, func() error { return d.saved.catchUp(ctx) }); err != nil {
		return err
	}
	d.foldingToExit.Store(true)
	d.feed.Publish(nil, nil) // a view would keep the tables that the fold replaces
	foldAtFullSpeed := func(ctx context.Context) error { return d.foldIfDue(ctx, 0) }
	if err := d.dir.RetryWhenFull(ctx, foldAtFullSpeed); err != nil {
		return err
	}
	tip := d.store.Tip()
	d.log.Info("the index is at the node's tip", "height", tip.Height, "transactions", tip.Next)
	return nil
}
