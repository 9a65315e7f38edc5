package through

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"electrod/internal/chain"
)

const (
	// mostInFlight is what the node itself asks of one peer.
	mostInFlight = 16
	// slowBlock is the time from which a block shows that the line is full. The node's new blocks and
	// transactions wait behind the downloads for about as long.
	slowBlock = 5 * time.Second
	// A peer is late after lateFactor times what blocks have lately taken.
	lateFactor    = 3
	leastPatience = 10 * time.Second
)

// window bounds the blocks in flight by what the line carries: one more for each that is quick, and half as many
// after one that is slow. It is safe for concurrent use.
type window struct {
	mu       sync.Mutex
	size     int
	inFlight int
	halvedAt time.Time
	typical  time.Duration // from asking for a block to having it
	waiting  []*waiter     // lowest block first, since the first sync needs them in order
}

type waiter struct {
	height   chain.Height
	admitted chan struct{}
}

func newWindow() *window { return &window{size: 2} }

// enter waits for room. Unless it fails, leave must follow.
func (w *window) enter(ctx context.Context, height chain.Height) error {
	own := &waiter{height, make(chan struct{})}
	w.mu.Lock()
	place := sort.Search(len(w.waiting), func(i int) bool { return w.waiting[i].height > height })
	w.waiting = slices.Insert(w.waiting, place, own)
	w.admitLocked()
	w.mu.Unlock()

	select {
	case <-own.admitted:
		return nil
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	place = slices.Index(w.waiting, own)
	if place < 0 { // it was admitted just now
		return nil
	}
	w.waiting = slices.Delete(w.waiting, place, place+1)
	return ctx.Err()
}

func (w *window) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight--
	w.admitLocked()
}

func (w *window) admitLocked() {
	for len(w.waiting) > 0 && w.inFlight < w.size {
		close(w.waiting[0].admitted)
		w.waiting = w.waiting[1:]
		w.inFlight++
	}
}

// patience is how long a peer has, before another is asked.
func (w *window) patience() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(leastPatience, lateFactor*w.typical)
}

// noteArrival takes the time at which the block was first asked for.
func (w *window) noteArrival(asked time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	took := time.Since(asked)
	w.typical += (took - w.typical) / 4
	if took > slowBlock {
		w.halveLocked(asked)
	} else {
		w.size = min(w.size+1, mostInFlight)
	}
}

// noteDelay is noteArrival for a block that is late.
func (w *window) noteDelay(asked time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.halveLocked(asked)
}

// halveLocked acts once for all the blocks that were in flight together.
func (w *window) halveLocked(asked time.Time) {
	if !asked.Before(w.halvedAt) {
		w.size = max(1, w.size/2)
		w.halvedAt = time.Now()
	}
}
