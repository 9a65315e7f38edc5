package limits

import (
	"time"

	"electrod/internal/size"
)

const (
	// stallAfter is how long a client must have kept memory waiting before that memory may be taken from it.
	stallAfter = time.Second
	// lightStallAfter replaces it when a heavy client wants a light one's, which may only have a slow link.
	lightStallAfter = 10 * time.Second
	// searchEvery spaces the searches of those who wait, of whom there may be thousands.
	searchEvery = 10 * time.Millisecond
)

// eviction says whose memory may be taken, by dropping them.
type eviction int

const (
	nobody eviction = iota
	theStalled
	theStalledOrGreedy
)

// victimLocked picks the largest holder that is stalled, or failing that the largest that is greedy. It may find none.
func (b *memoryBudget) victimLocked(asker *account, amount size.Bytes, may eviction) *account {
	if may == nobody {
		return nil
	}
	now := time.Now()
	wants := asker.totalLocked() + amount
	var stalled, greedy *account
	for a := range b.accounts {
		patience := stallAfter
		if b.isHeavy(wants) && !b.isHeavy(a.totalLocked()) {
			patience = lightStallAfter
		}
		switch {
		case a == asker || a.totalLocked() == 0:
		case a.stalledBefore(now.Add(-patience)):
			stalled = larger(stalled, a)
		case may == theStalledOrGreedy && b.isGreedy(a, asker, wants):
			greedy = larger(greedy, a)
		}
	}
	if stalled != nil {
		return stalled
	}
	if greedy == nil {
		b.searchedAt = now
	}
	return greedy
}

// isGreedy reports whether a holder must give way to a light asker. A trusted one does so only if it is heavy,
// never to a stranger, and only for as little as a plain wallet needs. A larger request can be refused instead.
func (b *memoryBudget) isGreedy(holder, asker *account, wants size.Bytes) bool {
	held := holder.totalLocked()
	if b.isHeavy(wants) || held <= 2*wants {
		return false
	}
	if !holder.trusted {
		return true
	}
	return asker.trusted && b.isHeavy(held) && wants <= b.capacity/256
}

// justSearched reports whether a search for a victim has failed a moment ago.
func (b *memoryBudget) justSearched() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.searchedAt) < searchEvery
}

func larger(best, candidate *account) *account {
	if best == nil || candidate.totalLocked() > best.totalLocked() {
		return candidate
	}
	return best
}

func (a *account) stalledBefore(cutoff time.Time) bool {
	before := func(since int64) bool { return since != 0 && since < cutoff.UnixNano() }
	return before(a.writingSince.Load()) || before(a.readingSince.Load())
}
