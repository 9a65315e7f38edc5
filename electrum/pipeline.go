package electrum

import (
	"time"

	"electrod/internal/size"
	"electrod/query"
)

// A client that pipelines gets replies, and notifications, at least after so much output or so long.
const (
	pipelineOutput = size.MiB // above what a group's prefetched transactions come to
	pipelineTime   = 20 * time.Millisecond
)

// Joins reports whether a message can be answered together with the one before it.
func (m *Message) Joins(before *Message) bool {
	mine := m.call.reads()
	theirs := before.call.reads()
	return mine != readsNothing && theirs != readsNothing && (mine == readsTx) == (theirs == readsTx)
}

// AnswerTogether takes up to GroupSize messages, each of which Joins the one before. It answers them as Answer would,
// but shares their waits for the disk or the node as a batch does. It may stop early, and says how many it answered.
func (r *Responder) AnswerTogether(messages []*Message) (answered int) {
	if !r.admit(messages[0]) {
		return len(messages)
	}
	if r.view.NeedIndex() != nil { // a later one may need it
		messages = messages[:1]
	}
	calls := make([]call, len(messages))
	for i, m := range messages {
		calls[i] = m.call
	}
	fromNode := calls[0].reads() == readsTx
	if fromNode {
		defer r.beginJob()()
	}
	r.answerGroup(calls, func(c *call) bool {
		r.beginLine()
		r.answer(c)
		r.endLine()
		answered++
		// Transactions are not worth fetching twice.
		soon := fromNode || time.Since(r.prepared.at) < pipelineTime
		return soon && r.out.Len() < pipelineOutput && r.refusals == 0
	})
	return answered
}

// beginJob puts the calls that follow under one deadline.
func (r *Responder) beginJob() (end func()) {
	job, end := query.BeginJob(r.ctx)
	r.ctx = job.Context()
	r.view = r.view.In(job)
	return end
}
