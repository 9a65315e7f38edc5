package elastic

import (
	"sync"

	"electrod/internal/size"
)

// This file is for tables too large for even one unit of each segment to fit in
// memory. There a stored unit would cost a read to save a read. So a segment is one
// page, and its units are built from the page when a lookup has just read it in vain.

const (
	// coldShare of the budget remembers the hotness of pages that have no unit.
	coldShare = 8
	// eagerUnits are built at once while under half of the budget is used.
	eagerUnits = 3
)

// NewPageTable starts without segments. A Filters that has such tables must have no others.
func (f *Filters) NewPageTable() *Table {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byPage = true
	return f.newTable(nil)
}

var digestBuffers = sync.Pool{New: func() any { return new([]Digest) }}

// learn gives a page's segment another unit, if that lowers the expected wasted reads.
func (t *Table) learn(page Page) {
	buffer := digestBuffers.Get().(*[]Digest)
	defer digestBuffers.Put(buffer)
	keys := page.Keys((*buffer)[:0])
	*buffer = keys

	f := t.filters
	f.mu.Lock()
	defer f.mu.Unlock()
	if t.retired || len(keys) == 0 {
		return
	}
	s := t.find(page.Last)
	if s == nil {
		s = &Segment{First: page.First, Last: page.Last, Keys: uint32(len(keys)), heatAt: f.clock.Load()}
		t.addLocked(s)
	}
	s.miss(f.clock.Load())
	f.queues[s.level()].makeNewest(s)
	f.buildLocked(s, keys)
	f.forgetPagesLocked()
}

func (f *Filters) buildLocked(s *Segment, keys []Digest) {
	if f.policy == Static {
		if s.level() == 0 && f.roomLocked() >= s.unitCost(0) {
			f.moveLocked(nil, s, Build(0, keys))
		}
		return
	}
	for s.canGrowLocked() {
		donors, ok := f.donorsLocked(s, 0)
		if !ok {
			return
		}
		f.moveLocked(donors, s, Build(s.level(), keys))
		if s.level() >= eagerUnits || f.used > f.budget/2 {
			return
		}
	}
}

// forgetPagesLocked keeps the segments without units within their share.
func (f *Filters) forgetPagesLocked() {
	cold := &f.queues[0]
	for f.byPage && size.Bytes(cold.len)*bookkeeping > f.budget/coldShare {
		cold.oldest().table.removeLocked(cold.oldest())
	}
}
