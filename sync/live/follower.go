// Package live keeps a finished index at the node's tip, mirrors the mempool,
// and publishes the two together as views.
package live

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"electrod/fetch"
	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/shortid"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
	"electrod/store/mempooldb"
	"electrod/sync/mempool"
	"electrod/sync/view"
)

// Node is the part of a node that following needs.
type Node interface {
	mempool.Node
	Status(context.Context) (node.Status, error)
	BestHash(context.Context) (chain.BlockHash, error)
	BlockHashes(ctx context.Context, from chain.Height, count int) ([]chain.BlockHash, error)
	Knows(context.Context, chain.BlockHash) (bool, error)
	Features(context.Context) (node.Features, error)
	Mempool(context.Context) (node.Listing, error)
}

// Fetcher is where blocks and confirmed transactions come from.
type Fetcher interface {
	Block(ctx context.Context, hash chain.BlockHash, into *chain.Block) error
	Spent(context.Context, *chain.Block) (node.Spent, error)
	Txs(context.Context, caller.Caller, []chain.TxLocation) (fetch.Txs, error)
}

// Config is what a Follower works with.
type Config struct {
	Store      *store.Store
	MempoolDB  *mempooldb.DB
	Node       Node
	Fetcher    Fetcher
	Monitor    *node.Monitor
	Feed       *view.Feed
	UndoBlocks int
	Progress   *progress.Tracker
	Log        *slog.Logger
	// AfterBlocks, if set, may add to the index before new blocks are published.
	AfterBlocks func(context.Context)
}

// pollEvery is how soon a change is noticed that ZMQ does not announce.
const pollEvery = 500 * time.Millisecond

// Follower is the index's only writer once the first sync is over. Apart from
// Deliver and WaitVisible, its methods belong to one goroutine.
type Follower struct {
	Config
	inbox  inbox
	mirror *mempool.Mirror
	lister lister

	pending pending            // taken from the inbox and not yet acted on
	touched []shortid.ScriptID // by blocks, since the last view
	shown   view.View          // the last view, without a hold on it
	ready   bool
	// holding keeps the last view up during a reorg, until the new branch and
	// the transactions that it returned to the mempool can be shown together.
	holding    bool
	health     atomic.Pointer[Health]
	nodeBehind bool         // the node's tip is below ours, and we have logged that
	shared     chain.Height // the last block of the last view that the node's chain has too
	askedAt    time.Time    // when the node last said where it stands; zero if it must be asked again
	matchedAt  time.Time    // see Health
	peerless   bool
}

// New makes a Follower.
func New(c Config) *Follower {
	return &Follower{
		Config: c,
		inbox:  inbox{wake: wait.NewSignal()},
		mirror: mempool.NewMirror(c.Store.Key(), c.Node, c.MempoolDB),
		lister: lister{needed: true},
	}
}

// Run follows the node until ctx ends or the index cannot be written. It may be called again.
func (f *Follower) Run(ctx context.Context) error {
	poll := time.NewTimer(pollEvery)
	defer poll.Stop()
	for {
		var more bool
		err := f.Monitor.Retry(ctx, func() (err error) {
			more, err = f.Step(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if more && ctx.Err() == nil {
			continue
		}
		poll.Reset(pollEvery)
		select {
		case <-f.inbox.wake:
		case <-poll.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		// The node announces what a replacement evicts before the replacement
		// itself. Waiting a moment keeps the payment from blinking out.
		if f.inbox.endsInRemoval() {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// CatchUp brings the chain, without the mempool, to the node's tip.
func (f *Follower) CatchUp(ctx context.Context) error {
	for {
		var at position
		err := f.Monitor.Retry(ctx, func() (err error) {
			at, err = f.followChain(ctx)
			return err
		})
		if err != nil {
			return err
		}
		f.publish() // an old view keeps spent coins in RocksDB, which then rewrites their tables once more
		if at == atTip {
			return nil
		}
		if at == waiting {
			if err := wait.Sleep(ctx, pollEvery); err != nil {
				return err
			}
		}
	}
}

// Step does a bounded amount of work, and reports whether more is due at once.
// After an error nothing is lost, and the next Step carries on.
func (f *Follower) Step(ctx context.Context) (more bool, err error) {
	defer f.noteHealth()
	more, err = f.step(ctx)
	if err != nil {
		f.askedAt = time.Time{} // the node may come back far behind
	}
	return more, err
}

func (f *Follower) step(ctx context.Context) (more bool, err error) {
	// Events are taken before the tip is checked, so a block is always applied
	// before the removals that it caused.
	f.takePending()
	at, err := f.followChain(ctx)
	if err != nil {
		return false, err
	}
	if at != atTip {
		f.publish()
		return at == moved, nil
	}

	stale, err := f.followMempool(ctx)
	if stale || err != nil {
		return stale, err
	}
	loaded := f.mirror.Wanted() == 0 && !f.lister.partial
	if loaded {
		if err := f.settle(ctx); err != nil {
			return false, err
		}
	} else if !f.ready {
		f.reportLoading(f.mirror.Len(), f.mirror.Len()+f.mirror.Wanted())
	}
	f.publish()
	if f.releaseWaiters(loaded) {
		return true, nil
	}
	return f.mirror.Wanted() > 0 || f.mirror.Untested() > 0 || f.mirror.Unsure(), nil
}

func (f *Follower) reportLoading(done, total int) {
	height := f.Store.Tip().Height
	f.Progress.Set(progress.Work{
		Phase: progress.Mempool, Height: height, Target: height,
		Done: int64(done), Total: int64(total), Unit: "tx",
	})
}

// takePending empties the inbox into what earlier steps have left undone.
func (f *Follower) takePending() {
	taken := f.inbox.take()
	f.pending.subscription = taken.subscription
	f.pending.waiters = append(f.pending.waiters, taken.waiters...)
	f.pending.events = append(f.pending.events, taken.events...)
	if len(f.pending.events) > maxEvents {
		f.pending.events = nil
		f.lister.needed = true
	}
}

// settle notes that the chain and the mempool both match the node.
func (f *Follower) settle(ctx context.Context) error {
	features, err := f.Node.Features(ctx)
	if err != nil {
		return err
	}
	f.peerless = features.Peerless
	if !f.peerless { // such a node hears of nothing, so matching it shows nothing
		f.matchedAt = time.Now()
	}
	if !f.ready {
		f.Progress.Set(progress.Work{Phase: progress.Serving})
		f.Log.Info("ready for wallets", "height", f.Store.Tip().Height, "mempool", f.mirror.Len())
	}
	f.ready = true
	f.holding = false
	return nil
}

func (f *Follower) publish() {
	if f.holding && f.ready {
		return
	}
	f.shared = f.Store.Tip().Height
	pool, touched := f.mirror.Snapshot()
	next := view.View{Chain: f.Store.Snapshot(), Pool: pool, Ready: f.ready}
	if next == f.shown {
		next.Release()
		return
	}
	f.Feed.Publish(&next, append(f.touched, touched...))
	f.shown = next
	f.touched = nil
}
