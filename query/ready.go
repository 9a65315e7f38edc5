package query

import (
	"context"
	"time"

	"electrod/internal/wait"
)

// Stale says why answers would not be current.
type Stale struct {
	Reason string // in words that a client may see
	Brief  bool   // it may well be over in seconds
}

func (s *Service) stale() *Stale {
	if s.staleness == nil {
		return nil
	}
	return s.staleness()
}

// HasHeaders reports whether the index is open. Headers and fees can then be asked for, however far behind it is.
func (v View) HasHeaders() bool { return v.pinned != nil }

// NeedHeaders fails unless the view HasHeaders.
func (v View) NeedHeaders() error {
	if !v.HasHeaders() {
		return v.notReady()
	}
	return nil
}

// NeedIndex fails unless the view's answers are current. Anything can then be asked for.
func (v View) NeedIndex() error {
	if v.stale != nil || v.pinned == nil || !v.pinned.Ready {
		return v.notReady()
	}
	return nil
}

func (v View) notReady() error {
	if v.stale != nil {
		return Errorf(NotReady, "electrod is not ready: %s", v.stale.Reason)
	}
	return Errorf(NotReady, "electrod is not ready: %s", v.service.progress.Report())
}

// readyPatience is half of what wallets allow a request.
const readyPatience = 5 * time.Second

// AwaitCurrent waits a few seconds, if the view is stale and that may be over by then. It reports whether Advance is
// now worth calling.
func (v View) AwaitCurrent(ctx context.Context) bool {
	const lookEvery = 20 * time.Millisecond
	if v.stale == nil || !v.stale.Brief {
		return false
	}
	v.meter.BeforeWait()
	ctx, cancel := context.WithTimeout(ctx, readyPatience)
	defer cancel()
	for {
		stale := v.service.stale()
		if stale == nil || !stale.Brief || wait.Sleep(ctx, lookEvery) != nil {
			return true
		}
	}
}
