package elastic

import (
	"math"
	"sync/atomic"

	"electrod/internal/size"
)

// Prefix is the first eight bytes of an ID.
type Prefix uint64

// Segment is the keys of one table whose prefixes are from First to Last. A table
// never changes, so a unit cannot go stale: a fold makes a new table with new segments.
type Segment struct {
	First, Last Prefix
	Keys        uint32 // at least one

	// Lookups use only these.
	misses atomic.Uint32          // not yet in heat
	queued atomic.Bool            // for the adjuster
	units  atomic.Pointer[[]byte] // the first so many, end to end
	seen   atomic.Int64           // the clock at its last miss; 0 for never

	// Guarded by Filters.mu.
	table      *Table
	prev, next *Segment // in the queue for its number of units; nil unless it is in use
	heatAt     int64
	heat       float32 // misses, halved every so many lookups
	broken     bool    // a unit could not be loaded
}

// bookkeeping is the memory of a segment besides its units, with its place in its table's tree.
const bookkeeping size.Bytes = 144

func (s *Segment) loaded() []byte {
	if units := s.units.Load(); units != nil {
		return *units
	}
	return nil
}

func (s *Segment) unitSize() int { return UnitSize(int(s.Keys)) }

// level is the number of units in memory.
func (s *Segment) level() int { return len(s.loaded()) / s.unitSize() }

func (s *Segment) mayContain(key Digest) bool {
	units, length := s.loaded(), s.unitSize()
	for n := 0; len(units) > 0; n++ {
		if !Unit(units[:length]).MayContain(n, key) {
			return false
		}
		units = units[length:]
	}
	return true
}

// unitCost is the memory that unit n takes. A page's segment is no larger than its
// bookkeeping, and may be forgotten once it has no unit, so its first unit pays for that too.
func (s *Segment) unitCost(n int) size.Bytes {
	if n == 0 && s.table.byPage() {
		return size.Bytes(s.unitSize()) + bookkeeping
	}
	return size.Bytes(s.unitSize())
}

// errorRates[n] is the share of misses that n units let through.
var errorRates = func() (rates [Units + 1]float64) {
	for n := range rates {
		rates[n] = math.Pow(UnitErrorRate, float64(n))
	}
	return rates
}()

// queue is a ring of segments in order of last use, oldest first after the head.
type queue struct {
	head Segment
	len  int
}

func (q *queue) init() {
	q.head.prev = &q.head
	q.head.next = &q.head
}

func (q *queue) oldest() *Segment { return q.head.next }

func (q *queue) insertAfter(at, s *Segment) {
	s.prev = at
	s.next = at.next
	s.prev.next = s
	s.next.prev = s
	q.len++
}

func (q *queue) pushOldest(s *Segment) { q.insertAfter(&q.head, s) }
func (q *queue) pushNewest(s *Segment) { q.insertAfter(q.head.prev, s) }

func (q *queue) remove(s *Segment) {
	s.prev.next = s.next
	s.next.prev = s.prev
	s.prev = nil
	s.next = nil
	q.len--
}

func (q *queue) makeNewest(s *Segment) {
	q.remove(s)
	q.pushNewest(s)
}
