package limits

import (
	"sync"
	"sync/atomic"
	"time"

	"electrod/internal/size"
)

// stallAfter is how long a client must have kept memory waiting before that
// memory may be taken from it.
const stallAfter = time.Second

// memoryBudget bounds the memory that all connections hold. Nobody waits for it: when
// it runs short, the connection that deserves it least is dropped, or else the
// request is refused.
type memoryBudget struct {
	capacity size.Bytes

	mu       sync.Mutex
	used     size.Bytes
	accounts map[*account]struct{}
}

// account is one connection's part of the budget.
type account struct {
	budget  *memoryBudget
	trusted bool
	evict   func() // called with budget.mu held
	// When the client began to keep a write, or the rest of a request, waiting; in Unix nanoseconds, or 0.
	writingSince, readingSince atomic.Int64

	// Guarded by budget.mu.
	held   size.Bytes
	closed bool
}

func newMemoryBudget(capacity size.Bytes) *memoryBudget {
	return &memoryBudget{capacity: capacity, accounts: map[*account]struct{}{}}
}

func (b *memoryBudget) open(trusted bool, evict func()) *account {
	a := &account{budget: b, trusted: trusted, evict: evict}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

func (a *account) take(amount size.Bytes) bool {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.closed || a.held+amount > b.capacity {
		return false
	}
	for b.used+amount > b.capacity {
		victim := b.victimLocked(a, a.held+amount)
		if victim == nil {
			return false
		}
		victim.closeLocked()
		victim.evict()
	}
	b.used += amount
	a.held += amount
	return true
}

// victimLocked picks the largest holder that is stalled, or failing that the
// largest stranger that holds over twice what the asker would.
func (b *memoryBudget) victimLocked(asker *account, wants size.Bytes) *account {
	var stalled, greedy *account
	cutoff := time.Now().Add(-stallAfter).UnixNano()
	for a := range b.accounts {
		switch {
		case a == asker:
		case a.stalledBefore(cutoff):
			stalled = larger(stalled, a)
		case !a.trusted && a.held > 2*wants:
			greedy = larger(greedy, a)
		}
	}
	if stalled != nil {
		return stalled
	}
	return greedy
}

func larger(best, candidate *account) *account {
	if best == nil || candidate.held > best.held {
		return candidate
	}
	return best
}

func (a *account) stalledBefore(cutoff int64) bool {
	writing := a.writingSince.Load()
	reading := a.readingSince.Load()
	return (writing != 0 && writing < cutoff) || (reading != 0 && reading < cutoff)
}

func (a *account) give(amount size.Bytes) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if !a.closed {
		a.budget.used -= amount
		a.held -= amount
	}
}

func (a *account) close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.closeLocked()
}

func (a *account) closeLocked() {
	a.budget.used -= a.held
	a.held = 0
	a.closed = true
	delete(a.budget.accounts, a)
}
