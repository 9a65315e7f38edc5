package limits

import (
	"sync"
	"sync/atomic"
	"time"

	"electrod/internal/size"
)

// memoryBudget bounds the memory that all connections hold. The more that one holds, the more it must
// leave free, so the heaviest are refused first and there is room for the light.
type memoryBudget struct {
	capacity size.Bytes

	mu       sync.Mutex
	used     size.Bytes
	accounts map[*account]struct{}
	// largeWaiter is the one heavy account that may wait for more. Two that waited could each hold what the other needs.
	largeWaiter *account
	// searchedAt is when a search for an account to evict last found none.
	searchedAt time.Time
}

// account is one connection's part of the budget.
type account struct {
	budget  *memoryBudget
	trusted bool
	evict   func() // called with budget.mu held
	// When the client began to keep a write, or the rest of a request, waiting; in Unix nanoseconds, or 0.
	writingSince, readingSince atomic.Int64

	// Guarded by budget.mu.
	held   [lifetimes]size.Bytes
	closed bool
}

// lifetime says when memory comes back.
type lifetime int

const (
	perRequest    lifetime = iota // once a request is answered
	perConnection                 // only when the client chooses
	lifetimes
)

// purpose says how many sixteenths of the budget must stay free: the minimum for an account that holds nothing, rising
// with what it holds. So subscriptions cannot crowd out requests, nor queued requests the answering of them.
type purpose struct {
	lifetime                   lifetime
	minFree16ths, maxFree16ths size.Bytes
}

var (
	toStartWork = purpose{lifetime: perRequest, minFree16ths: 0, maxFree16ths: 0}
	toAnswer    = purpose{lifetime: perRequest, minFree16ths: 0, maxFree16ths: 2}
	toQueue     = purpose{lifetime: perRequest, minFree16ths: 1, maxFree16ths: 2}
	toKeep      = purpose{lifetime: perConnection, minFree16ths: 1, maxFree16ths: 4}
)

// leaveFactor is how many bytes an account must leave free for each that it holds.
const leaveFactor = 4

func newMemoryBudget(capacity size.Bytes) *memoryBudget {
	return &memoryBudget{capacity: capacity, accounts: map[*account]struct{}{}}
}

// limit is how full the budget may be for an account to hold so much.
func (b *memoryBudget) limit(p purpose, holding size.Bytes) size.Bytes {
	least := b.capacity * p.minFree16ths / 16
	most := b.capacity * p.maxFree16ths / 16
	return b.capacity - min(least+leaveFactor*holding, most)
}

// isHeavy reports whether a holding is past the point at which a request must leave the most.
func (b *memoryBudget) isHeavy(holding size.Bytes) bool { return holding > b.capacity/32 }

func (b *memoryBudget) open(trusted bool, evict func()) *account {
	a := &account{budget: b, trusted: trusted, evict: evict}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

func (a *account) totalLocked() size.Bytes { return a.held[perRequest] + a.held[perConnection] }

// take never waits.
func (a *account) take(amount size.Bytes, p purpose, may eviction) error {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	holding := a.held[p.lifetime] + amount
	limit := b.limit(p, holding)
	if holding > limit || (p == toAnswer && a.totalLocked()+amount > limit) { // even with the budget to itself
		return size.ErrNeverFits
	}
	turnsHeavy := p == toAnswer && b.isHeavy(holding) && !b.isHeavy(a.held[perRequest])
	if a.closed || (turnsHeavy && b.largeWaiter != nil) {
		return size.ErrShort
	}
	for b.used+amount > limit {
		victim := b.victimLocked(a, amount, may)
		if victim == nil {
			return size.ErrShort
		}
		victim.closeLocked()
		victim.evict()
	}
	a.addLocked(p.lifetime, amount)
	return nil
}

// add charges for memory that is in use already, or with a negative amount gives some back.
func (a *account) add(l lifetime, amount size.Bytes) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.addLocked(l, amount)
}

func (a *account) addLocked(l lifetime, amount size.Bytes) {
	if !a.closed {
		a.budget.used += amount
		a.held[l] += amount
	}
}

// beginWait reports whether the account may wait for memory. If so, endWait must follow.
func (a *account) beginWait() bool {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isHeavy(a.held[perRequest]) {
		return true
	}
	if b.largeWaiter != nil {
		return false
	}
	b.largeWaiter = a
	return true
}

func (a *account) endWait() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.largeWaiter == a {
		b.largeWaiter = nil
	}
}

func (a *account) close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.closeLocked()
}

func (a *account) closeLocked() {
	a.budget.used -= a.totalLocked()
	clear(a.held[:])
	a.closed = true
	delete(a.budget.accounts, a)
}
