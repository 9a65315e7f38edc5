package query

import (
	"errors"

	"electrod/internal/panics"
	"electrod/internal/size"
)

// ErrNotBrief ends a question that ReadAside was given, and that needs more than a few reads. Ask it again in the
// ordinary way.
var ErrNotBrief = errors.New("too much work to do aside")

// Cold reports whether reads of the index have had to wait for the disk of late.
func (v View) Cold() bool { return v.pinned != nil && v.pinned.Chain.Cold() }

// Yield is the Meter's Yield or YieldToDisk, whichever fits the reads to come.
func (v View) Yield() error {
	if v.Cold() {
		return v.meter.YieldToDisk()
	}
	return v.meter.Yield()
}

// ReadAside calls read with each number below count, side by side if the index is Cold. Each call has a View for brief
// questions about the index alone, which is safe for concurrent use and must not be released.
func (v View) ReadAside(count int, read func(aside View, i int)) (err error) {
	defer panics.Recover(&err)
	if err := v.Yield(); err != nil {
		return err
	}
	aside := v
	aside.meter = briefMeter{}
	return v.pinned.Chain.ReadEach(count, func(i int) error {
		read(aside, i)
		return nil
	})
}

// briefMeter ends work at the point where a client's meter would first be asked.
type briefMeter struct{}

func (briefMeter) Yield() error             { return ErrNotBrief }
func (briefMeter) YieldToDisk() error       { return ErrNotBrief }
func (briefMeter) BeforeWait()              {}
func (briefMeter) Reserve(size.Bytes) error { return ErrNotBrief }
func (briefMeter) Release(size.Bytes)       {}
