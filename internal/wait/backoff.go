package wait

import "time"

// Backoff gives pauses that double, from First up to Longest.
type Backoff struct {
	First, Longest time.Duration

	last time.Duration
}

// Next gives the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Longest)
	return b.last
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.last = 0 }

// IsReset reports whether the next pause is the first.
func (b *Backoff) IsReset() bool { return b.last == 0 }
