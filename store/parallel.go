package store

import (
	"sync"
	"sync/atomic"
)

const (
	// mostReadWorkers bounds the goroutines that readEach adds, over the whole store.
	// A slow disk serves several reads at once in the time of one.
	mostReadWorkers = 16
	// readsPerWorker is how many reads make another goroutine worth starting.
	readsPerWorker = 4
)

// readEach calls read with each number below count, side by side, and stops at the first
// error. The caller reads too, so it never waits for a worker to come free.
func (s *Store) readEach(count int, read func(i int) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	work := func() {
		for failure.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= count {
				return
			}
			if err := read(i); err != nil {
				failure.CompareAndSwap(nil, new(err))
			}
		}
	}

	var workers sync.WaitGroup
	for range min(count/readsPerWorker-1, mostReadWorkers) {
		if !s.readWorkers.TryAcquire(1) {
			break
		}
		workers.Go(func() {
			defer s.readWorkers.Release(1)
			work()
		})
	}
	work()
	workers.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
