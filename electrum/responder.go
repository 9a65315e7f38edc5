package electrum

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"electrod/internal/panics"
	"electrod/internal/size"
	"electrod/query"
)

// Responder is one turn of a session's work, on one view: Notify, and then one Answer or AnswerTogether.
type Responder struct {
	*Session
	ctx      context.Context
	view     query.View
	out      *Output
	start    size.Bytes // of the line being written
	covered  size.Bytes // how much of out has been reserved
	inBatch  bool
	params   params
	prepared prepared

	refusals int   // of replies, for their size or for lack of memory
	refusal  error // the last of those
	full     bool  // a subscription has been refused for lack of memory
}

// Begin makes a Responder that writes to out. It takes the current view, and runs
// takeWork at a moment when OnChange's listeners have heard of exactly the changes up to it.
func (s *Session) Begin(out *Output, takeWork func()) *Responder {
	view := s.Query.AcquireWith(s.who, s.conn, takeWork)
	s.responder = Responder{Session: s, ctx: s.conn.Context(), view: view, out: out}
	return &s.responder
}

// End releases the view.
func (r *Responder) End() {
	r.view.Release()
	*r = Responder{} // or an idle session would keep its last request and view
}

// Answer writes the reply to a message.
func (r *Responder) Answer(m *Message) {
	defer m.wipe()
	if !r.admit(m) {
		return
	}
	r.beginLine()
	r.inBatch = m.batch != ""
	if r.inBatch {
		r.answerBatch(gjson.Parse(m.batch))
	} else {
		r.answer(&m.call)
	}
	r.endLine()
}

func (r *Responder) beginLine() { r.start = r.out.Len() }

func (r *Responder) endLine() {
	if r.out.Len() > r.start {
		r.out.raw("\n")
	}
}

// smallReply is no longer than the error that would replace it. Such a reply is
// never refused, so a subscription or a broadcast that took effect says so.
const smallReply = 120

func (r *Responder) answer(c *call) {
	if len(c.id) > smallReply {
		if err := r.conn.Reserve(size.Bytes(len(c.id))); err != nil {
			r.out.failure("null", r.wireError(err))
			return
		}
	}
	mark := r.out.Len()
	r.out.raw(resultPrefix)
	err := r.writeResult(c)
	if err == nil && r.out.Len()-mark > smallReply {
		err = r.checkSize()
	}
	if err != nil {
		r.noteRefusal(err)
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

// noteRefusal counts an error if it is about size.
func (r *Responder) noteRefusal(err error) {
	if isTooLarge(err) || errors.Is(err, size.ErrShort) {
		r.refusals++
		r.refusal = err
	}
}

func (r *Responder) writeResult(c *call) error {
	if c.method != nil {
		r.actsAs(c.method.purpose)
	}
	if c.done != nil {
		r.out.buf = append(r.out.buf, c.done.result...)
		return c.done.err
	}
	if err := r.awaitTurn(c); err != nil {
		return err
	}
	return r.run(c)
}

func (r *Responder) awaitTurn(c *call) error {
	if err := r.view.Yield(); err != nil {
		return err
	}
	if r.inBatch {
		return r.checkBatch(c)
	}
	return nil
}

func (r *Responder) run(c *call) (err error) {
	defer panics.Recover(&err)
	if c.invalid != nil {
		return c.invalid
	}
	if err := r.checkReady(c.method.needs); err != nil {
		return err
	}
	r.params.bind(c.method, c.params)
	if r.params.err != nil {
		return r.params.err
	}
	return c.method.run(r, &r.params)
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
	length := r.out.Len()
	if length-r.start > r.limits().Reply {
		return errReplyTooLarge
	}
	if length <= r.covered {
		return nil
	}
	if err := r.view.Meter().Reserve(length - r.covered); err != nil {
		return err
	}
	r.covered = length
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

// pieceSize is how much of a long value is written at a time. It fits the slack of a chunk, even in hexadecimal.
const pieceSize = chunkSlack / 2

// writeLong writes data of any length through encode.
func (r *Responder) writeLong(data []byte, encode func(dst, piece []byte) []byte) error {
	for piece := range slices.Chunk(data, pieceSize) {
		r.out.buf = encode(r.out.buf, piece)
		if err := r.checkGrowth(); err != nil {
			return err
		}
	}
	return nil
}

// writeHex writes data of any length as a quoted string.
func (r *Responder) writeHex(data []byte) error {
	r.out.raw(`"`)
	err := r.writeLong(data, hex.AppendEncode)
	r.out.raw(`"`)
	return err
}
