package query

import (
	"errors"

	"electrod/internal/panics"
	"electrod/internal/size"
)

// ErrTooLongForParallel ends a question that ReadParallel was given, and that needs more than a few reads. Ask it again
// in the ordinary way.
var ErrTooLongForParallel = errors.New("too much work to do in parallel")

// Cold reports whether reads of the index have had to wait for the disk of late.
func (v View) Cold() bool { return v.pinned != nil && v.pinned.Chain.Cold() }

// Yield is the Meter's Yield or YieldToDisk, whichever fits the reads to come.
func (v View) Yield() error {
	if v.Cold() {
		return v.meter.YieldToDisk()
	}
	return v.meter.Yield()
}

// ReadParallel calls read with each number below count, in parallel if the index is Cold. Each call has a View for
// brief questions about the index alone, which is safe for concurrent use and must not be released.
func (v View) ReadParallel(count int, read func(worker View, i int)) (err error) {
	defer panics.Recover(&err)
	if err := v.Yield(); err != nil {
		return err
	}
	worker := v
	worker.meter = parallelMeter{}
	return v.pinned.Chain.ReadEach(count, func(i int) error {
		read(worker, i)
		return nil
	})
}

// parallelMeter ends work at the point where a client's meter would first be asked.
type parallelMeter struct{}

func (parallelMeter) Yield() error             { return ErrTooLongForParallel }
func (parallelMeter) YieldToDisk() error       { return ErrTooLongForParallel }
func (parallelMeter) BeforeWait()              {}
func (parallelMeter) Reserve(size.Bytes) error { return ErrTooLongForParallel }
func (parallelMeter) Release(size.Bytes)       {}
