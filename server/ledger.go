package server

import (
	"sync"
	"sync/atomic"
	"time"

	"electrod/internal/size"
)

// stallAfter is how long a client must have kept memory waiting before that
// memory may be taken from it.
const stallAfter = time.Second

// ledger bounds the memory that all connections hold. Nobody waits for it: when
// it runs short, the connection that deserves it least is dropped, or else the
// request is refused.
type ledger struct {
	capacity size.Bytes

	mu       sync.Mutex
	used     size.Bytes
	accounts map[*account]struct{}
}

// account is one connection's part of the ledger.
type account struct {
	ledger  *ledger
	trusted bool
	evict   func()
	name    atomic.Pointer[string] // set for Electrum clients
	// When the client began to keep a write, or the rest of a line, waiting; in Unix nanoseconds, or 0.
	writing, reading atomic.Int64

	// Guarded by ledger.mu.
	held   size.Bytes
	closed bool
}

func (l *ledger) open(trusted bool, evict func()) *account {
	a := &account{ledger: l, trusted: trusted, evict: evict}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts == nil {
		l.accounts = map[*account]struct{}{}
	}
	l.accounts[a] = struct{}{}
	return a
}

func (a *account) take(length size.Bytes) bool {
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.closed || a.held+length > l.capacity {
		return false
	}
	for l.used+length > l.capacity {
		victim := l.victimLocked(a, a.held+length)
		if victim == nil {
			return false
		}
		victim.closeLocked()
		victim.evict()
	}
	l.used, a.held = l.used+length, a.held+length
	return true
}

// victimLocked picks the largest holder that is stalled, or failing that the
// largest stranger that holds over twice what the asker would.
func (l *ledger) victimLocked(asker *account, wants size.Bytes) *account {
	var stalled, large *account
	cutoff := time.Now().Add(-stallAfter).UnixNano()
	since := func(t *atomic.Int64) bool { return t.Load() != 0 && t.Load() < cutoff }
	for a := range l.accounts {
		switch {
		case a == asker:
		case since(&a.writing) || since(&a.reading):
			if stalled == nil || a.held > stalled.held {
				stalled = a
			}
		case !a.trusted && a.held > 2*wants && (large == nil || a.held > large.held):
			large = a
		}
	}
	if stalled != nil {
		return stalled
	}
	return large
}

func (a *account) give(length size.Bytes) {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	if !a.closed {
		a.ledger.used, a.held = a.ledger.used-length, a.held-length
	}
}

func (a *account) close() {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.closeLocked()
}

func (a *account) closeLocked() {
	a.ledger.used, a.held, a.closed = a.ledger.used-a.held, 0, true
	delete(a.ledger.accounts, a)
}
