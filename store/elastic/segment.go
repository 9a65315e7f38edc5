package elastic

import (
	"math"
	"sync/atomic"

	"electrod/internal/size"
)

// Prefix is the first eight bytes of an ID.
type Prefix uint64

// Generation counts a segment's rewrites.
type Generation uint32

// Segment is one generation of a range of keys. A rewrite makes new Segments, so
// a snapshot that holds one can never be shown units built from other keys.
type Segment struct {
	Start      Prefix
	Generation Generation
	Keys       uint32

	// Lookups use only these.
	units  atomic.Pointer[[]Unit] // the first so many
	seen   atomic.Int64           // the clock at its last miss; 0 for never
	misses atomic.Uint32          // not yet in heat
	queued atomic.Bool

	// Guarded by Filters.mu.
	heatAt     int64
	prev, next *Segment // in the queue for its number of units; nil unless it is in use
	heat       float32  // misses, halved every so many lookups
	broken     bool     // a unit could not be loaded
}

func (s *Segment) loaded() []Unit {
	if units := s.units.Load(); units != nil {
		return *units
	}
	return nil
}

func (s *Segment) level() int { return len(s.loaded()) }

// unitCost is the memory that one more loaded unit takes.
func (s *Segment) unitCost() size.Bytes { return size.Bytes(UnitSize(int(s.Keys))) }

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

func (q *queue) init() { q.head.prev, q.head.next = &q.head, &q.head }

func (q *queue) insertAfter(at, s *Segment) {
	s.prev, s.next = at, at.next
	s.prev.next, s.next.prev = s, s
	q.len++
}

func (q *queue) pushOldest(s *Segment) { q.insertAfter(&q.head, s) }
func (q *queue) pushNewest(s *Segment) { q.insertAfter(q.head.prev, s) }

func (q *queue) remove(s *Segment) {
	s.prev.next, s.next.prev = s.next, s.prev
	s.prev, s.next = nil, nil
	q.len--
}

func (q *queue) all(yield func(*Segment) bool) {
	for s := q.head.next; s != &q.head && yield(s); {
		s = s.next
	}
}
