package daemon

import (
	"context"
	"runtime/debug"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/health"
	"electrod/fetch"
	"electrod/fetch/peers"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/node"
	"electrod/store/mempooldb"
	"electrod/sync/bulk"
	"electrod/sync/live"
	"electrod/sync/mempool"
	"electrod/sync/view"
)

// firstSync finishes the first sync, if there is one to finish, and makes the follower that takes over.
func (d *Daemon) firstSync(ctx context.Context) (*live.Follower, error) {
	d.publishHeaders()
	d.nodes.OpenBlockFiles()
	d.store.SetCache(d.plan.syncCache)
	debug.SetMemoryLimit(int64(d.plan.syncHeap))
	bulkSync := &bulk.Sync{
		Store:      d.store,
		Node:       d.nodes.Client,
		Blocks:     d.nodes.Fetcher,
		Monitor:    d.nodes.Monitor,
		DataDir:    d.config().DataDir,
		UndoBlocks: d.config().Index.UndoBlocks,
		Budget:     d.syncBudget(),
		Progress:   &d.progress,
		Log:        d.log,
		Committed:  d.publishHeaders,
	}
	if err := d.announceFirstSync(ctx); err != nil {
		return nil, err
	}
	if err := d.dir.RetryWhenFull(ctx, bulkSync.Run); err != nil {
		return nil, err
	}
	debug.SetMemoryLimit(int64(d.plan.servingHeap))
	d.store.SetCache(d.plan.store.Cache)

	if err := d.dir.RetryWhenFull(ctx, d.openMempoolDB); err != nil {
		return nil, err
	}
	return live.New(live.Config{
		Store: d.store, MempoolDB: d.mempoolDB, Feed: &d.feed,
		Node: d.nodes.Client, Fetcher: d.nodes.Fetcher, Monitor: d.nodes.Monitor,
		UndoBlocks: d.config().Index.UndoBlocks, Progress: &d.progress, Log: d.log, AfterBlocks: d.addNewTweaks,
	}), nil
}

// syncBudget has more blocks in flight if they must come from peers.
func (d *Daemon) syncBudget() bulk.Budget {
	if d.config().Pruning.Fetch != config.FetchOff && d.lacksNextBlock() {
		return d.plan.syncBudget.WithInFlight(peers.InFlight)
	}
	return d.plan.syncBudget
}

func (d *Daemon) lacksNextBlock() bool {
	return d.nodes.Client.LastFeatures().PruneHeight > d.store.Tip().Height+1
}

// publishHeaders publishes a view that is not ready, from which only headers are served.
func (d *Daemon) publishHeaders() {
	d.feed.Publish(&view.View{Chain: d.store.Snapshot(), Pool: mempool.Empty()}, nil)
}

func (d *Daemon) openMempoolDB(context.Context) (err error) {
	d.mempoolDB, err = mempooldb.Open(d.store)
	return err
}

// announceFirstSync warns of what would make it wait, and says how blocks will come, which it learns by fetching one.
func (d *Daemon) announceFirstSync(ctx context.Context) error {
	if !bulk.IsUnfinished(d.store) {
		return nil
	}
	var at node.Status
	look := func() (err error) {
		at, err = d.nodes.Client.Status(ctx)
		if err != nil {
			return err
		}
		sample := d.store.Genesis()
		if d.nodes.Client.LastFeatures().PruneMode {
			sample = at.Best
		}
		return d.nodes.Fetcher.Block(ctx, sample, new(chain.Block))
	}
	if err := d.nodes.Monitor.Retry(ctx, look); err != nil {
		return err
	}
	d.troubles.Report(health.AssessTip(at), d.checks.Disk(at.Size, true))
	source := d.nodes.BlockSource()
	if d.nodes.Fetcher.LastSource() == fetch.RPC {
		source += "; a bitcoind with rest=1 is several times faster"
	}
	if d.lacksNextBlock() {
		source += ", and from elsewhere below the node's prune height"
	}
	height := d.store.Tip().Height
	d.progress.Set(progress.Work{Phase: progress.Collecting, Height: height}) // the node may lack the next block
	d.log.Info("running the first sync", "from_height", height, "data_dir", d.config().DataDir, "blocks_over", source)
	return nil
}
