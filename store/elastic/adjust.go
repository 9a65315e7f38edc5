package elastic

import (
	"math"
	"slices"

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

// fadeLocked brings a segment's hotness up to now.
func (f *Filters) fadeLocked(s *Segment) {
	now := f.clock.Load()
	fade := float32(math.Exp2(-float64(now-s.heatAt) / float64(halfLife*f.segments)))
	s.heat = s.heat*fade + float32(s.misses.Swap(0))
	s.heatAt = now
}

// frequencyLocked is how often a segment can expect a miss.
func (f *Filters) frequencyLocked(s *Segment) float64 {
	if f.policy == Static {
		return float64(s.Keys)
	}
	f.fadeLocked(s)
	if s.table.byPage() {
		return float64(s.heat)
	}
	return float64(s.heat) + 1 // so that two or three misses do not outweigh none
}

// worthLocked is by how much a segment's nth unit lowers the expected wasted reads.
func (f *Filters) worthLocked(s *Segment, n int) float64 {
	return f.frequencyLocked(s) * (errorRates[n] - errorRates[n+1])
}

func (f *Filters) expiredLocked(s *Segment) bool {
	seen := s.seen.Load()
	return seen == 0 || f.clock.Load()-seen > int64(lifeTime*f.segments)
}

// roomLocked is what is left of the budget for units.
func (f *Filters) roomLocked() size.Bytes {
	if f.byPage {
		return f.budget - f.budget/coldShare - f.used
	}
	return f.budget - f.used
}

func (s *Segment) canGrowLocked() bool { return s.next != nil && !s.broken && s.level() < Units }

// donorsLocked finds room for another unit of s: in the budget, or else in expired
// segments whose last units are worth less. What is left of the gain must be above cost.
//
// Donors are sought from the fullest queue down, and from the oldest end of each.
// Lookups do not touch the queues, so a segment goes to the newest end when it is weighed.
func (f *Filters) donorsLocked(s *Segment, cost float64) (donors []*Segment, ok bool) {
	needed := s.unitCost(s.level())
	short := needed - f.roomLocked()
	gain := f.worthLocked(s, s.level())
	gainPerByte := gain / float64(needed)
	for n := Units; n > 0 && short > 0; n-- {
		q := &f.queues[n]
		for tries := min(q.len, donorsPerQueue); tries > 0 && short > 0; tries-- {
			donor := q.oldest()
			q.makeNewest(donor)
			if donor == s || !f.expiredLocked(donor) {
				continue
			}
			freed := donor.unitCost(n - 1)
			loss := f.worthLocked(donor, n-1)
			if loss < gain-cost && loss < gainPerByte*float64(freed) {
				donors = append(donors, donor)
				gain -= loss
				short -= freed
			}
		}
	}
	return donors, short <= 0 && gain >= cost
}

// moveLocked takes each donor's last unit, and gives s its next.
func (f *Filters) moveLocked(donors []*Segment, s *Segment, unit Unit) {
	for _, donor := range donors {
		f.dropUnitLocked(donor)
		f.moves++
	}
	level := s.level()
	f.queues[level].remove(s)
	f.queues[level+1].pushNewest(s)
	f.used += s.unitCost(level)
	s.units.Store(new(slices.Concat(s.loaded(), []byte(unit)))) // a copy, as lookups may be reading the old ones
}

func (f *Filters) dropUnitLocked(s *Segment) {
	level := s.level()
	f.queues[level].remove(s)
	f.queues[level-1].pushOldest(s)
	f.used -= s.unitCost(level - 1)
	s.units.Store(new(slices.Clone(s.loaded()[:(level-1)*s.unitSize()])))
}
