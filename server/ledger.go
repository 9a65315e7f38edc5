package server

import (
	"sync"
	"sync/atomic"
	"time"

	"electrod/internal/disk"
)

// stallAfter is how long a client must have kept memory waiting before that
// memory may be taken from it.
const stallAfter = time.Second

// ledger bounds the memory that all connections hold. Nobody waits for it: when
// it runs short, the connection that deserves it least is dropped, or else the
// request is refused.
type ledger struct {
	capacity disk.Bytes

	mu       sync.Mutex
	used     disk.Bytes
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
	held   disk.Bytes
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

func (a *account) take(size disk.Bytes) bool {
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.closed || a.held+size > l.capacity {
		return false
	}
	for l.used+size > l.capacity {
		victim := l.victimLocked(a, a.held+size)
		if victim == nil {
			return false
		}
		victim.closeLocked()
		victim.evict()
	}
	l.used, a.held = l.used+size, a.held+size
	return true
}

// victimLocked picks the largest holder that is stalled, or failing that the
// largest stranger that holds over twice what the asker would.
func (l *ledger) victimLocked(asker *account, wants disk.Bytes) *account {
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

func (a *account) give(size disk.Bytes) {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	if !a.closed {
		a.ledger.used, a.held = a.ledger.used-size, a.held-size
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
