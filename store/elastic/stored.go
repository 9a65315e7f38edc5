package elastic

import (
	"cmp"
	"context"
	"slices"

	"electrod/internal/size"
)

// This file is for tables whose units are stored on disk.

// Loader reads unit n of a segment. After an error the segment keeps what it has, and is not tried again.
type Loader func(s *Segment, n int) (Unit, error)

// loadCost is what loading a unit must save, in reads, since it is a read itself.
const loadCost = 1

// NewStoredTable takes segments that cover every prefix. None has a unit until Fill.
func (f *Filters) NewStoredTable(segments []*Segment, load Loader) *Table {
	t := f.newTable(load)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range segments {
		t.addLocked(s)
	}
	return t
}

// Inherit starts each segment from the mean hotness of those of old that it overlaps.
// Hotness is taken for each prefix covered, since a table that has grown has narrower segments.
func (t *Table) Inherit(old *Table) {
	f := t.filters
	f.mu.Lock()
	defer f.mu.Unlock()
	parents := old.all()
	for _, s := range t.all() {
		for len(parents) > 0 && parents[0].Last < s.First {
			parents = parents[1:]
		}
		s.heatAt = f.clock.Load()
		for _, parent := range parents {
			if parent.First > s.Last {
				break
			}
			f.fadeLocked(parent)
			overlap := float32(min(parent.Last, s.Last)-max(parent.First, s.First)) + 1
			s.heat += parent.heat * (overlap / (float32(parent.Last-parent.First) + 1))
			s.seen.Store(max(s.seen.Load(), parent.seen.Load()))
		}
	}
}

// Fill loads the units that are worth most for their size, until the table has its share of the budget.
func (t *Table) Fill(ctx context.Context, share size.Bytes) {
	if t.filters.policy == Off {
		return
	}
	wanted := t.chooseUnits(share)
	// Units lie on the disk by number and then by segment.
	for n := range Units {
		for _, s := range t.all() {
			if wanted[s] > n && ctx.Err() == nil {
				t.filters.fillTo(s, n+1)
			}
		}
	}
}

// chooseUnits gives the number of units that each segment should have.
func (t *Table) chooseUnits(share size.Bytes) map[*Segment]int {
	type candidate struct {
		segment *Segment
		worth   float64 // for each byte
	}
	var candidates []candidate
	t.filters.mu.Lock()
	for _, s := range t.all() {
		for n := range Units {
			candidates = append(candidates, candidate{s, t.filters.worthLocked(s, n) / float64(s.unitSize())})
		}
	}
	t.filters.mu.Unlock()

	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.worth, a.worth) })
	wanted := map[*Segment]int{}
	for _, c := range candidates {
		if cost := size.Bytes(c.segment.unitSize()); cost <= share {
			wanted[c.segment]++
			share -= cost
		}
	}
	return wanted
}

// fillTo loads the unit that takes s to a level. Where others have more than their share, they make room.
func (f *Filters) fillTo(s *Segment, level int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.level() != level-1 || !s.canGrowLocked() {
		return
	}
	for n := Units; n > level; n-- {
		for f.queues[n].len > 0 && f.roomLocked() < s.unitCost(level-1) {
			f.dropUnitLocked(f.queues[n].oldest())
		}
	}
	if f.roomLocked() >= s.unitCost(level-1) {
		f.loadLocked(s, nil)
	}
}

// noteWaste leaves a note for the adjuster, so that a lookup never waits for a unit.
func (t *Table) noteWaste(p Prefix) {
	s := t.find(p)
	if s == nil || t.filters.policy != Elastic {
		return
	}
	s.miss(t.filters.clock.Load())
	if s.queued.Swap(true) {
		return
	}
	select {
	case t.filters.missed <- s:
	default: // its next wasted read will try again
		s.queued.Store(false)
	}
}

func (f *Filters) visit(s *Segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.queued.Store(false)
	if !s.canGrowLocked() {
		return
	}
	f.queues[s.level()].makeNewest(s)
	if donors, ok := f.donorsLocked(s, loadCost); ok {
		f.loadLocked(s, donors)
	}
}

// loadLocked takes the donors' units only once it has the new one.
func (f *Filters) loadLocked(s *Segment, donors []*Segment) {
	f.loads++
	unit, err := s.table.load(s, s.level())
	if err != nil || len(unit) != s.unitSize() {
		s.broken = true
		return
	}
	f.moveLocked(donors, s, unit)
}
