package electrum

import (
	"context"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/size"
	"electrod/query"
)

// Responder is a stretch of a session's work on one view.
type Responder struct {
	*Session
	ctx        context.Context
	view       query.View
	out        *Output
	start      size.Bytes // of the line being written
	inBatch    bool
	params     params
	prefetched query.Prefetched
}

// Begin makes a Responder that writes to out. It takes the current view, and runs
// takeWork at a moment when OnChange's listeners have heard of exactly the changes up to it.
func (s *Session) Begin(ctx context.Context, out *Output, takeWork func()) *Responder {
	return &Responder{Session: s, ctx: ctx, view: s.Query.AcquireWith(s.conn, takeWork), out: out}
}

// End releases the view.
func (r *Responder) End() { r.view.Release() }

// Answer writes the reply to a message.
func (r *Responder) Answer(m Message) {
	r.start = r.out.Len()
	r.inBatch = m.root.IsArray()
	switch {
	case m.invalid != nil:
		r.out.failure("null", m.invalid)
	case r.inBatch:
		r.answerBatch(m.root)
	default:
		r.answer(decodeCall(m.root))
	}
	if r.out.Len() > r.start {
		r.out.raw("\n")
	}
}

// smallReply is no longer than the error that would replace it. Such a reply is
// never refused, so a subscription or a broadcast that took effect says so.
const smallReply = 120

func (r *Responder) answer(c call) {
	mark := r.out.Len()
	r.out.raw(resultPrefix)
	err := r.writeResult(c)
	if err == nil && r.out.Len()-mark > smallReply {
		err = r.checkSize()
	}
	switch {
	case c.id == "":
		r.out.truncate(mark)
	case err != nil:
		r.out.truncate(mark)
		r.out.failure(c.id, r.wireError(err))
	default:
		r.out.buf = appendID(r.out.buf, c.id)
	}
	r.out.seal()
}

func (r *Responder) writeResult(c call) (err error) {
	defer query.Recover(&err)
	if c.done != nil {
		r.out.buf = append(r.out.buf, c.done.result...)
		return c.done.err
	}
	if err := r.conn.Yield(); err != nil {
		return err
	}
	if c.invalid != nil {
		return c.invalid
	}
	m := methods[c.method]
	if m == nil {
		return newError(jsonrpc2.CodeMethodNotFound, "unknown method %.100q", c.method)
	}
	if err := r.checkReady(m.needs); err != nil {
		return err
	}
	r.params.bind(m, c.params)
	if r.params.err != nil {
		return r.params.err
	}
	return m.run(r, &r.params)
}

func (r *Responder) checkReady(needs need) error {
	switch needs {
	case needsHeaders:
		return r.view.NeedHeaders()
	case needsIndex:
		return r.view.NeedIndex()
	default:
		return nil
	}
}

// checkSize fails if the line is over the limit, or if there is no memory for it.
func (r *Responder) checkSize() error {
	if r.out.Len()-r.start > r.Limits.Reply || !r.conn.Reserve(r.out.Len()) {
		return errReplyTooLarge
	}
	return nil
}

// checkGrowth is called after each item of an output that has no bound. It checks the size once for each chunk.
func (r *Responder) checkGrowth() error {
	sealed := r.out.seal()
	if sealed {
		return r.checkSize()
	}
	return nil
}
