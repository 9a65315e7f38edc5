package elastic

import (
	"context"
	"sync"
	"sync/atomic"

	"electrod/internal/size"
)

// Policy says how memory is shared among segments.
type Policy string

// The policies.
const (
	Elastic Policy = "elastic" // by where lookups miss
	Static  Policy = "static"  // evenly, and once
	Off     Policy = "off"
)

// Filters is one budget of memory, shared by tables of one kind. It is safe for concurrent use.
type Filters struct {
	policy Policy

	clock  atomic.Int64 // counts lookups
	wasted atomic.Int64
	missed chan *Segment // stored segments that have let a read through

	mu       sync.Mutex
	budget   size.Bytes
	queues   [Units + 1]queue // by the number of units in memory
	segments int
	used     size.Bytes // by units
	byPage   bool
	loads    int64
	moves    int64
}

// New starts without tables.
func New(policy Policy, budget size.Bytes) *Filters {
	f := &Filters{policy: policy, budget: budget, missed: make(chan *Segment, 4096)}
	for i := range f.queues {
		f.queues[i].init()
	}
	return f
}

// SetBudget drops units, from the fullest queue down, until the rest fit.
func (f *Filters) SetBudget(budget size.Bytes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.budget = budget
	for n := Units; n > 0; n-- {
		for f.queues[n].len > 0 && f.roomLocked() < 0 {
			f.dropUnitLocked(f.queues[n].oldest())
		}
	}
	f.forgetPagesLocked()
}

// Adjust acts on the wasted reads of stored segments so far.
func (f *Filters) Adjust() {
	for range len(f.missed) {
		f.visit(<-f.missed)
	}
}

// Run adjusts until ctx ends. It must not run beside a call to Adjust.
func (f *Filters) Run(ctx context.Context) {
	for {
		select {
		case s := <-f.missed:
			f.visit(s)
		case <-ctx.Done():
			return
		}
	}
}

// Stats are for monitoring.
type Stats struct {
	Lookups, Wasted int64
	Loads           int64 // units read from the disk
	Moves           int64 // units taken from one segment to make room for another's
	Memory          size.Bytes
	Segments        [Units + 1]int // by the number of units in memory
}

// Stats are as of now.
func (f *Filters) Stats() Stats {
	f.mu.Lock()
	defer f.mu.Unlock()
	stats := Stats{Lookups: f.clock.Load(), Wasted: f.wasted.Load(), Loads: f.loads, Moves: f.moves, Memory: f.used}
	if f.byPage {
		stats.Memory += size.Bytes(f.queues[0].len) * bookkeeping
	}
	for n := range f.queues {
		stats.Segments[n] = f.queues[n].len
	}
	return stats
}

// Plus sums the stats of two budgets.
func (s Stats) Plus(other Stats) Stats {
	s.Lookups += other.Lookups
	s.Wasted += other.Wasted
	s.Loads += other.Loads
	s.Moves += other.Moves
	s.Memory += other.Memory
	for n := range s.Segments {
		s.Segments[n] += other.Segments[n]
	}
	return s
}
