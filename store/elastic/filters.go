package elastic

import (
	"sync"
	"sync/atomic"

	"electrod/internal/size"
)

// Policy says how memory is shared among segments.
type Policy string

// The policies.
const (
	Elastic Policy = "elastic" // by where lookups miss
	Static  Policy = "static"  // evenly
	Off     Policy = "off"
)

// Loader reads unit n of a segment. After an error the segment keeps what it has, and is not tried again.
type Loader func(s *Segment, n int) (Unit, error)

// Filters decides which units are in memory. Lookups take no lock and do no
// I/O: they leave a note, which Adjust acts on.
type Filters struct {
	policy Policy
	budget size.Bytes
	load   Loader

	clock  atomic.Int64 // counts lookups
	wasted atomic.Int64
	missed chan *Segment

	mu       sync.Mutex
	queues   [Units + 1]queue // by the number of units loaded
	segments int
	used     size.Bytes
	moves    int64
}

// New starts without segments.
func New(policy Policy, budget size.Bytes, load Loader) *Filters {
	f := &Filters{policy: policy, budget: budget, load: load, missed: make(chan *Segment, 4096)}
	for i := range f.queues {
		f.queues[i].init()
	}
	return f
}

// MayContain is false only if the key is not in the segment. When it is true and
// the read finds nothing, the caller should call Wasted.
func (f *Filters) MayContain(s *Segment, key Digest) bool {
	now := f.clock.Add(1)
	if f.policy == Off {
		return true
	}
	if s.Keys == 0 {
		return false
	}
	for n, unit := range s.loaded() {
		if !unit.MayContain(n, key) {
			f.miss(s, now)
			return false
		}
	}
	return true
}

// Wasted records a read that found nothing.
func (f *Filters) Wasted(s *Segment) {
	f.wasted.Add(1)
	f.miss(s, f.clock.Load())
}

// miss counts a lookup of an absent key. Only those make a segment hot, since no
// filter can save the read of a key that is there.
func (f *Filters) miss(s *Segment, now int64) {
	if f.policy != Elastic {
		return
	}
	s.misses.Add(1)
	s.seen.Store(now)
	if !s.queued.Load() && !s.queued.Swap(true) {
		select {
		case f.missed <- s:
		default: // its next miss will try again
			s.queued.Store(false)
		}
	}
}

// Stats are for monitoring.
type Stats struct {
	Lookups, Wasted int64
	Moves           int64 // units taken from one segment to make room for another's
	Memory          size.Bytes
	Segments        [Units + 1]int // by the number of units loaded
}

// Stats is safe for concurrent use, like every method.
func (f *Filters) Stats() Stats {
	f.mu.Lock()
	defer f.mu.Unlock()
	stats := Stats{Lookups: f.clock.Load(), Wasted: f.wasted.Load(), Moves: f.moves, Memory: f.used}
	for n := range f.queues {
		stats.Segments[n] = f.queues[n].len
	}
	return stats
}
