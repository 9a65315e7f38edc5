package live

import (
	"context"
	"sync"
	"time"

	"electrod/internal/chain"
	"electrod/node"
)

// maxEvents bounds the inbox while the follower is busy. Beyond it, listing the mempool is cheaper anyway.
const maxEvents = 100_000

// admission is a broadcast that waits for its transactions to be visible.
type admission struct {
	ids    []chain.TxID
	done   chan struct{}
	listed bool // the mempool has been listed since it arrived
}

// mail is what other goroutines have to tell the follower.
type mail struct {
	events          []node.Event
	admissions      []*admission
	subscribed      bool // to a ZMQ topic that covers the mempool
	announcesBlocks bool
	heard           time.Time // the last message on it
}

type inbox struct {
	mu sync.Mutex
	mail
	wake chan struct{}
}

// signal never blocks: a burst of announcements costs one more step.
func (in *inbox) signal() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

// Deliver passes on an announcement from the node. It is safe for concurrent use.
func (f *Follower) Deliver(e node.Event) {
	in := &f.inbox
	in.mu.Lock()
	if in.subscribed = e.Complete; e.Complete && e.Kind != node.Subscribed {
		in.heard = time.Now()
	}
	in.announcesBlocks = e.Kind != node.Subscribed
	if len(in.events) >= maxEvents {
		in.events = []node.Event{{Kind: node.Gap}}
	}
	in.events = append(in.events, e)
	in.mu.Unlock()
	in.signal()
}

// WaitVisible waits until transactions that the node has just accepted are in the
// current view, or have proved to be gone again. It is safe for concurrent use.
func (f *Follower) WaitVisible(ctx context.Context, ids ...chain.TxID) {
	a := &admission{ids: ids, done: make(chan struct{})}
	f.inbox.mu.Lock()
	f.inbox.admissions = append(f.inbox.admissions, a)
	f.inbox.mu.Unlock()
	f.inbox.signal()
	select {
	case <-a.done:
	case <-ctx.Done():
	}
}

func (in *inbox) take() mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	m := in.mail
	in.events, in.admissions = nil, nil
	return m
}

// endsInRemoval reports whether a replacement may be only half announced.
func (in *inbox) endsInRemoval() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.events) > 0 && in.events[len(in.events)-1].Kind == node.TxRemoved
}
