package store

import (
	"sync"
	"sync/atomic"
	"time"
)

// mostReadWorkers bounds the goroutines that ReadEach adds, over the whole store.
// A slow disk serves several reads at once in the time of one.
const mostReadWorkers = 32

// coldness tells whether reads have had to wait for the disk of late. A slow read adds
// slowWeight and a quick one takes 1 away, so it stays cold while one read in slowWeight is slow.
type coldness struct{ score atomic.Int32 }

const (
	slowRead   = 70 * time.Microsecond // no read from memory takes so long, and none from a disk less
	slowWeight = 16
	topScore   = 16 * slowWeight
)

// note takes the time at which a read began.
func (c *coldness) note(start time.Time) {
	score := c.score.Load()
	if time.Since(start) > slowRead {
		c.score.Store(min(score+slowWeight, topScore))
	} else if score > 0 {
		c.score.Store(score - 1)
	}
}

// Cold reports whether recent reads have had to wait for the disk. One slow read alone may be the scheduler's doing.
func (s *Snapshot) Cold() bool { return s.coldness.score.Load() > slowWeight }

// ReadEach calls read with each number below count, and stops at the first error. The calls
// run in parallel once the index is Cold. The caller reads too, so it never waits for a worker.
func (s *Snapshot) ReadEach(count int, read func(i int) error) error {
	for i := range count {
		if i+1 < count && s.Cold() {
			return s.store.readParallel(i, count, read)
		}
		if err := read(i); err != nil {
			return err
		}
	}
	return nil
}

// readParallel passes a worker's panic on to the caller, who may be able to outlive it.
func (s *Store) readParallel(from, to int, read func(i int) error) error {
	var next atomic.Int64
	next.Store(int64(from))
	var failure atomic.Pointer[error]
	var panicked atomic.Pointer[any]
	var workers sync.WaitGroup
	var work func()
	work = func() {
		defer func() {
			if cause := recover(); cause != nil {
				panicked.Store(&cause)
			}
		}()
		for failure.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= to {
				return
			}
			// Each worker starts another, so that those which others give up are taken on the way.
			if i+1 < to && s.readWorkers.TryAcquire(1) {
				workers.Go(func() {
					defer s.readWorkers.Release(1)
					work()
				})
			}
			if err := read(i); err != nil {
				failure.CompareAndSwap(nil, new(err))
			}
		}
	}
	work()
	workers.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause)
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
