package node

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/testkit/rigtest"
)

func TestMonitor(t *testing.T) {
	down := NewError(Unreachable, "down")
	starting := NewError(WarmingUp, "starting")
	errOwn := errors.New("the disk is full")
	type retry struct {
		after    time.Duration
		outcomes []error // of each try; Retry must return the last
	}
	for _, c := range []struct {
		name                 string
		retries              []retry
		warnings, recoveries int
	}{
		{"no fault", []retry{{0, []error{nil}}}, 0, 0},
		{"not the node's fault", []retry{{0, []error{errOwn}}}, 0, 0},
		{"each kind once", []retry{{0, []error{down, down, starting, down, starting, nil}}}, 2, 0},
		{"on and off", []retry{{0, []error{down, nil}}, {time.Second, []error{down, nil}}}, 1, 0},
		{
			"again after a calm",
			[]retry{{0, []error{down, nil}}, {time.Minute, []error{nil}}, {0, []error{down, nil}}},
			2, 1,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log rigtest.Log
			m := NewMonitor(slog.New(slog.NewTextHandler(&log, nil)))
			for _, r := range c.retries {
				time.Sleep(r.after)
				tries := 0
				var last error
				err := m.Retry(t.Context(), func() error {
					if !errors.Is(m.Problem(), last) {
						t.Errorf("%s: the problem is %v after %v", c.name, m.Problem(), last)
					}
					last = r.outcomes[tries]
					tries++
					return last
				})
				if tries != len(r.outcomes) || !errors.Is(err, last) || m.Problem() != nil {
					t.Errorf("%s: got %v after %d tries, with the problem %v", c.name, err, tries, m.Problem())
				}
			}
			warnings := strings.Count(log.String(), "waiting for the node")
			recoveries := strings.Count(log.String(), "working again")
			if warnings != c.warnings || recoveries != c.recoveries {
				t.Errorf("%s: want %d warnings and %d recoveries:\n%s", c.name, c.warnings, c.recoveries, &log)
			}
		})
	}
}

func TestRetryEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m := NewMonitor(slog.New(slog.DiscardHandler))
	err := m.Retry(ctx, func() error { return NewError(Unreachable, "down") })
	if !errors.Is(err, context.Canceled) || FaultOf(m.Problem()) != Unreachable {
		t.Errorf("got %v, with the problem %v", err, m.Problem())
	}
}
