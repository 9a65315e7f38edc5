package query

import (
	"context"
	"errors"
	"time"
)

// TimeLimit is how long a batch or an HTTP request may take.
const TimeLimit = time.Minute

// ErrTooSlow ends a job that has reached TimeLimit.
var ErrTooSlow = Errorf(NodeUnavailable,
	"this took over %s; ask for less at a time, or give the server's node txindex=1", TimeLimit)

// Job is the questions of one batch or request, which share one deadline.
type Job struct {
	ctx    context.Context
	giveUp context.CancelCauseFunc
}

// BeginJob starts the clock. The caller must call end.
func BeginJob(parent context.Context) (job *Job, end func()) {
	timed, end := context.WithTimeoutCause(parent, TimeLimit, ErrTooSlow)
	job = new(Job)
	job.ctx, job.giveUp = context.WithCancelCause(timed)
	return job, end
}

// Context ends after TimeLimit. It also ends once the node has left a call unanswered, so that later calls fail alike
// and at once.
func (j *Job) Context() context.Context { return j.ctx }

// In gives the same view for the questions of a job. Only one of the two is to be released.
func (v View) In(job *Job) View {
	v.job = job
	return v
}

// OutOfTime reports whether the context's job has reached TimeLimit.
func OutOfTime(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && ctx.Err() != nil && !time.Now().Before(deadline)
}

// failOnTimeout takes the error of a call to the node, and gives the one to report. j may be nil.
func (j *Job) failOnTimeout(err error) error {
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if j == nil || (!timedOut && !errors.Is(err, context.Canceled)) {
		return err
	}
	j.giveUp(err) // the first cause stands
	return context.Cause(j.ctx)
}
