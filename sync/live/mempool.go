package live

import (
	"context"
	"slices"
	"time"

	"electrod/internal/chain"
	"electrod/node"
)

const (
	// While ZMQ keeps speaking, its counter shows any loss, and the mempool is
	// listed only as a safeguard. Once it has been quiet for a moment it may be
	// mute, or its last message may be lost, so the mempool is polled.
	trustZMQFor = 3 * time.Second
	auditEvery  = 2 * time.Minute
	// pollShare keeps the listing of a large mempool to a tenth of the node's time.
	pollShare = 10
)

// lister decides when to list the node's mempool.
type lister struct {
	needed  bool // the mirror cannot be trusted until then
	partial bool // the node was still loading its own at the last listing
	last    time.Time
	took    time.Duration
	next    node.Sequence // events before this are in the last listing

	unannounced time.Time // when a listing found a change that ZMQ has yet to mention
	warned      bool
}

func (l *lister) due(heard time.Time) bool {
	since := time.Since(l.last)
	if time.Since(heard) < trustZMQFor && !l.partial {
		return since > auditEvery
	}
	return since >= max(pollEvery/2, pollShare*l.took)
}

// covers reports whether a listing, made or about to be, includes what an event
// announces. Of an event without a sequence number no past listing can say.
func (l *lister) covers(e node.Event) bool {
	return l.needed || (e.Sequence != 0 && e.Sequence < l.next)
}

// followMempool acts on what is pending and fetches one batch. stale means that the
// node has left the index's tip, so what is missing from its mempool may be mined.
func (f *Follower) followMempool(ctx context.Context) (stale bool, err error) {
	// A backlog puts polling off. New events must not, or a steady stream of them would end it.
	pollDue := f.mirror.Wanted() == 0 && f.lister.due(f.pending.heard)
	f.applyEvents()
	for _, w := range f.pending.waiters {
		for _, id := range w.ids {
			f.mirror.Announced(id)
		}
	}
	if f.lister.needed || f.mirror.Unsure() || pollDue {
		stale, err := f.list(ctx)
		if stale || err != nil {
			return stale, err
		}
	}
	f.checkZMQ()
	if err := f.mirror.TestUnlisted(ctx); err != nil {
		return false, err
	}
	snap := f.Store.Snapshot()
	defer snap.Release()
	vanished, err := f.mirror.Fetch(ctx, snap)
	if !vanished || err != nil {
		return false, err
	}
	return f.tipIsStale(ctx)
}

func (f *Follower) tipIsStale(ctx context.Context) (bool, error) {
	best, err := f.Node.BestHash(ctx)
	return err == nil && best != f.Store.Tip().Hash, err
}

func (f *Follower) applyEvents() {
	for _, e := range f.pending.events {
		switch {
		case e.Kind == node.Gap:
			f.lister.needed = true
		case f.lister.covers(e):
		case e.Kind == node.TxAdded:
			f.mirror.Announced(e.TxID)
		case e.Kind == node.TxRemoved:
			f.mirror.Withdrawn(e.TxID)
		}
	}
	f.pending.events = nil
}

func (f *Follower) list(ctx context.Context) (stale bool, err error) {
	l := &f.lister
	start := time.Now()
	listing, err := f.Node.Mempool(ctx)
	if err != nil {
		return false, err
	}
	stale, err = f.tipIsStale(ctx)
	if stale || err != nil {
		return stale, err
	}
	listed := time.Now()
	restored, err := f.mirror.Restore(ctx, listing)
	if err != nil {
		return false, err
	}
	if restored > 0 {
		f.Log.Info("restored the saved mempool", "transactions", restored, "to_fetch", len(listing.TxIDs)-restored)
	}
	restoring := time.Since(listed)
	differed := f.mirror.Reconcile(listing)
	if differed && !l.needed && !l.partial && l.unannounced.IsZero() {
		l.unannounced = start
	}
	l.needed = false
	l.partial = listing.Partial
	l.next = listing.Next
	l.last = time.Now()
	l.took = l.last.Sub(start) - restoring
	for _, w := range f.pending.waiters {
		w.listed = true
	}
	return false, nil
}

// checkZMQ tells the operator when polling finds changes that ZMQ should have brought.
func (f *Follower) checkZMQ() {
	l := &f.lister
	switch {
	case l.unannounced.IsZero():
	case !f.pending.complete || f.pending.heard.After(l.unannounced.Add(-trustZMQFor)):
		if l.warned && f.pending.complete {
			f.Log.Info("the node's ZMQ is working again")
		}
		l.unannounced = time.Time{}
		l.warned = false
	case !l.warned && time.Since(l.unannounced) > trustZMQFor:
		l.warned = true
		f.Log.Warn(SilentZMQWarning)
	}
}

// releaseWaiters ends the wait of broadcasts that the last view settles, and
// reports whether another needs a listing: its parents may never have been announced.
func (f *Follower) releaseWaiters(loaded bool) (needListing bool) {
	var left []*waiter
	for _, w := range f.pending.waiters {
		provedGone := w.listed && loaded
		if provedGone || f.showsAll(w.ids) {
			close(w.done)
			continue
		}
		left = append(left, w)
		if !w.listed {
			needListing = true
			f.lister.needed = true
		}
	}
	f.pending.waiters = left
	return needListing
}

// showsAll reports whether the last view's mempool holds every one of the transactions.
func (f *Follower) showsAll(ids []chain.TxID) bool {
	pool := f.shown.Pool
	missing := func(id chain.TxID) bool { return pool == nil || pool.Tx(id) == nil }
	return !slices.ContainsFunc(ids, missing)
}
