package daemon

import (
	"context"
	"runtime/debug"

	"electrod/cmd/electrod/internal/config"
	"electrod/fetch"
	"electrod/fetch/peers"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/node"
	"electrod/sync/bulk"
	"electrod/sync/live"
	"electrod/sync/mempool"
	"electrod/sync/view"
)

// firstSync finishes the first sync, if there is one to finish, and makes the follower that takes over.
func (d *Daemon) firstSync(ctx context.Context) (*live.Follower, error) {
	d.publishHeaders()
	d.openBlockFiles()
	d.store.SetCache(d.plan.syncCache)
	debug.SetMemoryLimit(int64(d.plan.syncHeap))
	bulkSync := &bulk.Sync{
		Store:      d.store,
		Node:       d.node,
		Blocks:     d.fetcher,
		Monitor:    d.monitor,
		DataDir:    d.config.DataDir,
		UndoBlocks: d.config.Index.UndoBlocks,
		Budget:     d.syncBudget(),
		Progress:   &d.progress,
		Log:        d.log,
		Committed:  d.publishHeaders,
	}
	if err := d.announceFirstSync(ctx); err != nil {
		return nil, err
	}
	if err := d.retryWhenFull(ctx, bulkSync.Run); err != nil {
		return nil, err
	}
	debug.SetMemoryLimit(int64(d.plan.servingHeap))
	d.store.SetCache(d.plan.store.Cache)

	if err := d.retryWhenFull(ctx, d.openMempoolDB); err != nil {
		return nil, err
	}
	return live.New(live.Config{
		Store: d.store, MempoolDB: d.mempoolDB, Node: d.node, Fetcher: d.fetcher, Monitor: d.monitor, Feed: &d.feed,
		UndoBlocks: d.config.Index.UndoBlocks, Progress: &d.progress, Log: d.log, AfterBlocks: d.addNewTweaks,
	}), nil
}

// syncBudget has more blocks in flight if they must come from peers.
func (d *Daemon) syncBudget() bulk.Budget {
	if d.config.Pruning.Fetch != config.FetchOff && d.lacksNextBlock() {
		return d.plan.syncBudget.WithInFlight(peers.InFlight)
	}
	return d.plan.syncBudget
}

func (d *Daemon) lacksNextBlock() bool {
	return d.node.LastFeatures().PruneHeight > d.store.Tip().Height+1
}

// publishHeaders publishes a view that is not ready, from which only headers are served.
func (d *Daemon) publishHeaders() {
	d.feed.Publish(&view.View{Chain: d.store.Snapshot(), Pool: mempool.Empty()}, nil)
}

func (d *Daemon) openMempoolDB(context.Context) (err error) {
	d.mempoolDB, err = d.store.OpenMempoolDB()
	return err
}

func (d *Daemon) inFirstSync() bool {
	snap := d.store.Snapshot()
	defer snap.Release()
	return snap.ResumeState() != nil
}

// announceFirstSync warns of what would make it wait, and says how blocks will come, which it learns by fetching one.
func (d *Daemon) announceFirstSync(ctx context.Context) error {
	if !d.inFirstSync() {
		return nil
	}
	var at node.Status
	look := func() (err error) {
		at, err = d.node.Status(ctx)
		if err != nil {
			return err
		}
		sample := d.store.Genesis()
		if d.node.LastFeatures().PruneMode {
			sample = at.Best
		}
		return d.fetcher.Block(ctx, sample, new(chain.Block))
	}
	if err := d.monitor.Retry(ctx, look); err != nil {
		return err
	}
	d.troubles.Report(judgeTip(at), d.checkDisk(at.Size, true))
	source := sourceNames[d.fetcher.LastSource()]
	if d.fetcher.LastSource() == fetch.RPC {
		source += "; a bitcoind with rest=1 is several times faster"
	}
	if d.lacksNextBlock() {
		source += ", and from elsewhere below the node's prune height"
	}
	height := d.store.Tip().Height
	d.progress.Set(progress.Work{Phase: progress.Collecting, Height: height}) // the node may lack the next block
	d.log.Info("running the first sync", "from_height", height, "data_dir", d.config.DataDir, "blocks_over", source)
	return nil
}
