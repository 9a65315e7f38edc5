package daemon

import (
	"context"
	"runtime/debug"
	"time"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/sync/bulk"
	"electrod/sync/live"
	"electrod/sync/mempool"
	"electrod/sync/view"
)

// firstSync finishes the first sync, if there is one to finish, and makes the follower that takes over.
func (d *Daemon) firstSync(ctx context.Context) (*live.Follower, error) {
	showHeaders := func() { d.feed.Publish(&view.View{Chain: d.store.Snapshot(), Pool: mempool.Empty()}, nil) }
	showHeaders()
	d.store.SetCache(d.plan.syncCache)
	debug.SetMemoryLimit(int64(d.plan.syncHeap))
	sync := &bulk.Sync{
		Store: d.store, Node: d.node, Monitor: d.monitor, DataDir: d.config.DataDir, UndoBlocks: d.config.Index.UndoBlocks,
		Budget: d.plan.syncBudget, Progress: &d.progress, Log: d.log, Committed: showHeaders,
	}
	if err := d.announceFirstSync(ctx); err != nil {
		return nil, err
	}
	if err := d.retryWhenFull(ctx, sync.Run); err != nil {
		return nil, err
	}
	debug.SetMemoryLimit(int64(d.plan.servingHeap))
	d.store.SetCache(d.plan.store.Cache)

	if err := d.retryWhenFull(ctx, func(context.Context) (err error) {
		d.mempoolDB, err = d.store.OpenMempoolDB()
		return err
	}); err != nil {
		return nil, err
	}
	return live.New(live.Config{
		Store: d.store, MempoolDB: d.mempoolDB, Node: d.node, Txs: d.txs, Monitor: d.monitor, Feed: &d.feed,
		UndoBlocks: d.config.Index.UndoBlocks, Progress: &d.progress, Log: d.log,
	}), nil
}

// announceFirstSync says how blocks will be fetched, which it learns by fetching one.
func (d *Daemon) announceFirstSync(ctx context.Context) error {
	snap := d.store.Snapshot()
	defer snap.Release()
	if snap.ResumeState() == nil {
		return nil
	}
	if err := d.monitor.Retry(ctx, func() error { return d.node.Block(ctx, d.store.Genesis(), new(chain.Block)) }); err != nil {
		return err
	}
	source := "REST"
	if d.node.Transport() != node.REST {
		source = "RPC; a bitcoind with rest=1 is several times faster"
	}
	d.log.Info("running the first sync", "from_height", snap.Tip().Height, "data_dir", d.config.DataDir, "blocks_over", source)
	return nil
}

// retryWhenFull repeats a resumable job for as long as it fails for lack of
// space. Trying costs work, so it waits until some has been freed.
func (d *Daemon) retryWhenFull(ctx context.Context, job func(context.Context) error) error {
	const (
		lookEvery = time.Second
		tryEvery  = 30 * time.Second // RocksDB may need a while to notice the room
	)
	for quiet := false; ; {
		err := job(ctx)
		if !disk.IsFull(err) {
			return err
		}
		d.diskError.Store(&err)
		if !quiet {
			d.log.Error("indexing has stopped, and will resume once there is room; free some space", "reason", err)
		}
		low := d.freeSpace()
		quiet = true
		for failed := time.Now(); quiet && time.Since(failed) < tryEvery; quiet = d.freeSpace() < low+size.MiB {
			if err := wait.Sleep(ctx, lookEvery); err != nil {
				return err
			}
		}
		if !quiet {
			d.log.Info("there is room on the disk again", "free", d.freeSpace())
		}
		d.diskError.Store(nil)
	}
}
