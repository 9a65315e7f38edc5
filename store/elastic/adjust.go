package elastic

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"electrod/internal/size"
)

// Both are in lookups for each segment there is.
const (
	// lifeTime is how long a segment may go without a miss before it can lose units.
	lifeTime = 1
	// halfLife is how soon old misses fade. It is long enough that an even load
	// gives every segment dozens, so that chance alone moves no unit.
	halfLife = 32
)

// donorsPerQueue is how far into each queue a donor is sought.
const donorsPerQueue = 8

// frequencyLocked adds one to every segment's heat, so that two or three misses do not outweigh none.
func (f *Filters) frequencyLocked(s *Segment) float64 {
	if f.policy == Static {
		return float64(s.Keys)
	}
	now := f.clock.Load()
	fade := math.Exp2(-float64(now-s.heatAt) / float64(halfLife*f.segments))
	s.heat, s.heatAt = s.heat*float32(fade)+float32(s.misses.Swap(0)), now
	return float64(s.heat) + 1
}

// worthLocked is by how much a segment's nth unit lowers the expected wasted reads.
func (f *Filters) worthLocked(s *Segment, n int) float64 {
	return f.frequencyLocked(s) * (errorRates[n] - errorRates[n+1])
}

func (f *Filters) expiredLocked(s *Segment) bool {
	seen := s.seen.Load()
	return seen == 0 || f.clock.Load()-seen > int64(lifeTime*f.segments)
}

// growLocked gives s one more unit if the budget has room, or if taking units
// from expired segments lowers the expected wasted reads.
func (f *Filters) growLocked(s *Segment) bool {
	level := s.level()
	if level == Units || s.broken || s.Keys == 0 || s.next == nil {
		return false
	}
	donors, found := f.donorsLocked(s)
	if !found {
		return false
	}
	unit, err := f.load(s, level)
	if s.broken = err != nil; s.broken {
		return false
	}
	f.moves += int64(len(donors))
	for _, donor := range donors {
		f.setUnitsLocked(donor, slices.Clone(donor.loaded()[:donor.level()-1]), (*queue).pushOldest)
	}
	f.setUnitsLocked(s, append(slices.Clip(s.loaded()), unit), (*queue).pushNewest)
	return true
}

// donorsLocked finds room for another unit of s, from the fullest queue down and
// from the oldest end of each. An expired segment that has been weighed goes to
// the back, or a few that are too small to help would hide all the rest.
func (f *Filters) donorsLocked(s *Segment) (donors []*Segment, found bool) {
	short, gain := f.used+s.unitCost()-f.budget, f.worthLocked(s, s.level())
	perByte := gain / float64(s.unitCost())
	for n := Units; n > 0 && short > 0; n-- {
		q := &f.queues[n]
		donor := q.head.next
		for tries := min(q.len, donorsPerQueue); tries > 0 && short > 0; tries-- {
			next := donor.next
			if donor != s && f.expiredLocked(donor) {
				if loss := f.worthLocked(donor, n-1); loss < gain && loss < perByte*float64(donor.unitCost()) {
					donors, gain, short = append(donors, donor), gain-loss, short-donor.unitCost()
				}
				q.remove(donor)
				q.pushNewest(donor)
			}
			donor = next
		}
	}
	return donors, short <= 0
}

// setUnitsLocked takes a slice that nobody else has, as lookups may still be reading the old one.
func (f *Filters) setUnitsLocked(s *Segment, units []Unit, push func(*queue, *Segment)) {
	f.queues[s.level()].remove(s)
	f.used += s.unitCost() * size.Bytes(len(units)-s.level())
	s.units.Store(&units)
	push(&f.queues[len(units)], s)
}

func (f *Filters) visit(s *Segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.queued.Store(false)
	if s.next != nil && !f.growLocked(s) {
		f.queues[s.level()].remove(s)
		f.queues[s.level()].pushNewest(s)
	}
}

// Adjust acts on the misses so far.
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
			f.Adjust()
			time.Sleep(5 * time.Millisecond) // so that a busy segment's misses share one visit
		case <-ctx.Done():
			return
		}
	}
}

// Replace retires old, which may be nil, and takes in its successors. They start
// with its hotness: each with the share that its keys are of the whole.
func (f *Filters) Replace(old *Segment, successors []*Segment) {
	f.mu.Lock()
	var keys float32
	for _, s := range successors {
		keys += float32(s.Keys)
		f.queues[0].pushOldest(s)
		f.segments++
	}
	level := 0
	if old != nil && old.next != nil {
		f.frequencyLocked(old)
		for _, s := range successors {
			s.heat, s.heatAt = old.heat*float32(s.Keys)/max(keys, 1), old.heatAt
			s.seen.CompareAndSwap(0, old.seen.Load())
		}
		if level = old.level(); f.policy == Static || old.broken || old.Keys == 0 || f.used+old.unitCost() <= f.budget {
			level = Units // it has not been held back by the others, so nor are they
		}
		f.setUnitsLocked(old, nil, (*queue).pushOldest)
		f.queues[0].remove(old)
		f.segments--
	}
	f.mu.Unlock()
	for n := 0; n < level && f.policy != Off; n++ {
		for _, s := range successors {
			f.grow(s)
		}
	}
}

func (f *Filters) grow(s *Segment) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.growLocked(s)
}

// Fill loads the units that are worth most for their size, until the budget is spent.
func (f *Filters) Fill(ctx context.Context) {
	if f.policy == Off {
		return
	}
	type candidate struct {
		*Segment
		worth float32
	}
	var candidates []candidate
	f.mu.Lock()
	for level := range Units {
		for s := range f.queues[level].all {
			for n := level; n < Units && s.Keys > 0; n++ {
				candidates = append(candidates, candidate{s, float32(f.worthLocked(s, n) / float64(s.unitCost()))})
			}
		}
	}
	room := f.budget - f.used
	f.mu.Unlock()
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.worth, a.worth) })
	for _, c := range candidates {
		if ctx.Err() == nil && c.unitCost() <= room && f.grow(c.Segment) {
			room -= c.unitCost()
		}
	}
}

// Heat is a segment's hotness, to be kept across a restart.
type Heat struct {
	Start  Prefix
	Misses float32
}

// Heats lists the segments that have been missed of late.
func (f *Filters) Heats() (heats []Heat) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for level := range f.queues {
		for s := range f.queues[level].all {
			if f.frequencyLocked(s); s.heat >= 0.5 {
				heats = append(heats, Heat{s.Start, s.heat})
			}
		}
	}
	return heats
}

// Hint restores a segment's hotness. The segment counts as expired, so a hint
// that has gone stale holds on to nothing.
func (f *Filters) Hint(s *Segment, misses float32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if misses > 0 && misses < math.MaxFloat32 {
		s.heat = misses
	}
}
