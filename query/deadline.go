package query

import (
	"context"
	"errors"
	"time"
)

// TimeLimit is how long a batch or an HTTP request may take.
const TimeLimit = time.Minute

// ErrTooSlow ends a job that has reached TimeLimit.
var ErrTooSlow = newError(NodeUnavailable,
	"this took over %s; ask for less at a time, or give the server's node txindex=1", TimeLimit)

// job is several questions that share one deadline.
type job struct {
	ctx    context.Context
	giveUp context.CancelCauseFunc
}

type jobKey struct{}

// BeginJob gives the context for all the questions of one batch or request. It ends after TimeLimit. It also ends once
// the node has left a call unanswered, so that later calls fail alike and at once. The caller must call end.
func BeginJob(parent context.Context) (ctx context.Context, end func()) {
	timed, end := context.WithTimeoutCause(parent, TimeLimit, ErrTooSlow)
	j := new(job)
	j.ctx, j.giveUp = context.WithCancelCause(timed)
	return context.WithValue(j.ctx, jobKey{}, j), end
}

// OutOfTime reports whether the context's job has reached TimeLimit.
func OutOfTime(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && ctx.Err() != nil && !time.Now().Before(deadline)
}

// tellJob takes the error of a call to the node, and gives the one to report.
func tellJob(ctx context.Context, err error) error {
	j, ok := ctx.Value(jobKey{}).(*job)
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if !ok || (!timedOut && !errors.Is(err, context.Canceled)) {
		return err
	}
	j.giveUp(err) // the first cause stands
	return context.Cause(j.ctx)
}
