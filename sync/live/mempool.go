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

// followMempool acts on the mail and fetches one batch. stale means that the node
// has left the index's tip, so what is missing from its mempool may be mined.
func (f *Follower) followMempool(ctx context.Context) (stale bool, err error) {
	f.applyEvents()
	for _, a := range f.mail.admissions {
		for _, id := range a.ids {
			f.mirror.Announced(id)
		}
	}
	if f.lister.needed || f.mirror.Unsure() || (f.mirror.Wanted() == 0 && f.lister.due(f.mail.heard)) {
		if stale, err := f.list(ctx); stale || err != nil {
			return stale, err
		}
	}
	f.checkZMQ()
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
	for _, e := range f.mail.events {
		switch {
		case e.Kind == node.Gap:
			f.lister.needed = true
		case f.lister.needed || e.Sequence < f.lister.next: // a listing covers it
		case e.Kind == node.TxAdded:
			f.mirror.Announced(e.TxID)
		case e.Kind == node.TxRemoved:
			f.mirror.Withdrawn(e.TxID)
		}
	}
	f.mail.events = nil
}

func (f *Follower) list(ctx context.Context) (stale bool, err error) {
	l, start := &f.lister, time.Now()
	listing, err := f.Node.Mempool(ctx)
	if err != nil {
		return false, err
	}
	if stale, err := f.tipIsStale(ctx); stale || err != nil {
		return stale, err
	}
	if f.mirror.Reconcile(listing) && !l.needed && !l.partial && l.unannounced.IsZero() {
		l.unannounced = start
	}
	l.needed, l.partial, l.next, l.last, l.took = false, listing.Partial, listing.Next, time.Now(), time.Since(start)
	for _, a := range f.mail.admissions {
		a.listed = true
	}
	return false, nil
}

// checkZMQ tells the operator when polling finds changes that ZMQ should have brought.
func (f *Follower) checkZMQ() {
	l := &f.lister
	switch {
	case l.unannounced.IsZero():
	case !f.mail.subscribed || f.mail.heard.After(l.unannounced.Add(-trustZMQFor)):
		if l.warned && f.mail.subscribed {
			f.Log.Info("the node's ZMQ is working again")
		}
		l.unannounced, l.warned = time.Time{}, false
	case !l.warned && time.Since(l.unannounced) > trustZMQFor:
		l.warned = true
		f.Log.Warn("the node's ZMQ is silent, so the node is polled; check that its zmqpubsequence address can be reached from here, or set node.zmq")
	}
}

// releaseAdmissions ends the wait of broadcasts that the last view settles, and
// reports whether another needs a listing: its parents may never have been announced.
func (f *Follower) releaseAdmissions(loaded bool) (more bool) {
	f.mail.admissions = slices.DeleteFunc(f.mail.admissions, func(a *admission) bool {
		missing := slices.ContainsFunc(a.ids, func(id chain.TxID) bool { return f.shown.Pool == nil || f.shown.Pool.Tx(id) == nil })
		if missing && (!a.listed || !loaded) {
			more = more || !a.listed
			return false
		}
		close(a.done)
		return true
	})
	f.lister.needed = f.lister.needed || more
	return more
}
