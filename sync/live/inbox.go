package live

import (
	"context"
	"sync"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
)

// maxEvents bounds the inbox while the follower is busy. Beyond it, listing the mempool is cheaper anyway.
const maxEvents = 100_000

// waiter is a broadcast that waits for its transactions to be visible.
type waiter struct {
	ids    []chain.TxID
	done   chan struct{}
	listed bool // the mempool has been listed since it arrived
}

// subscription is what the node's announcements have shown of their source.
type subscription struct {
	known           bool      // there has been any event
	complete        bool      // it announces every change to the mempool
	heard           time.Time // the last message from a complete source
	announcesBlocks bool
	announcesTxs    bool
}

func (s *subscription) note(e node.Event) {
	s.known = true
	s.complete = e.Complete
	if e.Kind == node.Subscribed {
		s.announcesBlocks = false
		s.announcesTxs = false
		return
	}
	s.announcesBlocks = true
	if e.Kind == node.TxAdded {
		s.announcesTxs = true
	}
	if e.Complete {
		s.heard = time.Now()
	}
}

// pending is what other goroutines have told the follower, and it has yet to act on.
type pending struct {
	subscription
	events  []node.Event
	waiters []*waiter
}

type inbox struct {
	mu sync.Mutex
	pending
	wake wait.Signal // so a burst of announcements costs one more step
}

// Deliver passes on an announcement from the node. It is safe for concurrent use.
func (f *Follower) Deliver(e node.Event) {
	in := &f.inbox
	in.mu.Lock()
	in.note(e)
	if len(in.events) >= maxEvents {
		in.events = []node.Event{{Kind: node.Gap}}
	}
	in.events = append(in.events, e)
	in.mu.Unlock()
	in.wake.Notify()
}

// WaitVisible waits until transactions that the node has just accepted are in the
// current view, or have proved to be gone again. It is safe for concurrent use.
func (f *Follower) WaitVisible(ctx context.Context, ids ...chain.TxID) {
	w := &waiter{ids: ids, done: make(chan struct{})}
	f.inbox.mu.Lock()
	f.inbox.waiters = append(f.inbox.waiters, w)
	f.inbox.mu.Unlock()
	f.inbox.wake.Notify()
	select {
	case <-w.done:
	case <-ctx.Done():
	}
}

func (in *inbox) take() pending {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.pending
	in.events = nil
	in.waiters = nil
	return taken
}

// endsInRemoval reports whether a replacement may be only half announced.
func (in *inbox) endsInRemoval() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.events) > 0 && in.events[len(in.events)-1].Kind == node.TxRemoved
}
