package query

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAJobHasAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, end := BeginJob(t.Context())
		defer end()
		ctx := job.Context()
		time.Sleep(time.Minute - time.Millisecond)
		if OutOfTime(ctx) || ctx.Err() != nil {
			t.Error("it ended early")
		}
		time.Sleep(2 * time.Millisecond)
		err := job.failOnTimeout(context.DeadlineExceeded)
		if !OutOfTime(ctx) || !errors.Is(err, ErrTooSlow) {
			t.Errorf("after the minute, a call fails with %v", err)
		}
	})
}
