package electrum

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/sync/view"
)

// Conn is a session's connection, as far as the protocol needs one.
type Conn interface {
	// Watch asks that changes to a script be passed to Responder.Notify. It fails when memory is short.
	Watch(shortid.ScriptID) bool
	Unwatch(shortid.ScriptID)
	// WatchTip asks for a Responder at every new tip.
	WatchTip()
	// Recheck has a watched script passed to the next Responder.Notify.
	Recheck(shortid.ScriptID)
	// Reserve asks for memory to keep so much output.
	Reserve(size.Bytes) bool
	// Yield is called between pieces of work. It may pause the session to let others run.
	Yield() error
	// BeforeWait says that the session is about to wait for the node.
	BeforeWait()
}

// Session is one client's state. It belongs to one goroutine at a time, which is
// what puts a subscription's reply before its first notification.
type Session struct {
	*Service
	host Conn

	greeted  bool
	client   string
	protocol protocolVersion

	followsTip    bool
	tip           chain.BlockHash // the last that the client was told
	subscriptions map[shortid.ScriptID]subscription

	// Done is set when the connection should be closed after the output so far.
	Done bool
}

// NewSession starts a session, at protocol 1.4 until the client says otherwise.
func (s *Service) NewSession(host Conn) *Session {
	return &Session{Service: s, host: host, protocol: oldestProtocol}
}

// Client is the name that the client gave, if any. It is not to be trusted.
func (s *Session) Client() string { return s.client }

// Close ends the subscriptions.
func (s *Session) Close() {
	for id := range s.subscriptions {
		s.host.Unwatch(id)
	}
	s.subscriptions = nil
}

// Responder is a stretch of a session's work on one view.
type Responder struct {
	*Session
	ctx     context.Context
	view    *view.View // nil until the index is open
	out     *Output
	start   size.Bytes // of the line being written
	inBatch bool
	params  params
	txs     *Fetcher
	steps   uint
}

// Begin starts a turn that writes to out. It takes the current view, and runs
// takeWork at a moment when OnChange's listeners have heard of exactly the changes up to it.
func (s *Session) Begin(ctx context.Context, out *Output, takeWork func()) *Responder {
	return &Responder{Session: s, ctx: ctx, view: s.Feed.AcquireWith(takeWork), out: out}
}

// End releases the view.
func (t *Responder) End() { t.view.Release() }

// Answer writes the reply to a message.
func (t *Responder) Answer(m Message) {
	t.start, t.inBatch = t.out.Len(), m.root.IsArray()
	switch {
	case m.invalid != nil:
		t.out.failure("null", m.invalid)
	case t.inBatch:
		t.answerBatch(m.root)
	default:
		t.answer(decodeCall(m.root))
	}
	if t.out.Len() > t.start {
		t.out.raw("\n")
	}
}

// answerBatch writes one array with a reply for every id.
func (t *Responder) answerBatch(batch gjson.Result) {
	// Even the shortest member gets a reply, which is never refused, so room for those is found first.
	const leastReply = 256
	switch length := int(batch.Get("#").Num); {
	case length == 0:
		t.out.failure("null", newError(jsonrpc2.CodeInvalidRequest, "an empty batch"))
		return
	case length > t.Limits.Batch || !t.host.Reserve(t.out.Len()+size.Bytes(length)*leastReply):
		t.out.failure("null", errBatchTooLarge)
		return
	}
	replies, group := t.out.list(), make([]call, 0, 8)
	answerGroup := func() {
		t.prefetch(group)
		for _, c := range group {
			if c.id != "" {
				replies.next()
			}
			t.answer(c)
		}
		group = group[:0]
	}
	batch.ForEach(func(_, member gjson.Result) bool {
		if group = append(group, decodeCall(member)); len(group) == PrefetchCount {
			answerGroup()
		}
		return true
	})
	answerGroup()
	if replies.end(); !replies.started {
		t.out.truncate(t.start)
	}
}

func (t *Responder) answer(c call) {
	mark := t.out.Len()
	t.out.raw(resultPrefix)
	err := t.dispatch(c)
	if err == nil && t.out.Len()-mark > smallReply {
		err = t.checkSize()
	}
	switch {
	case c.id == "":
		t.out.truncate(mark)
	case err != nil:
		t.out.truncate(mark)
		t.out.failure(c.id, t.WireError(err))
	default:
		t.out.buf = appendID(t.out.buf, c.id)
	}
	t.out.seal()
}

// smallReply is no longer than the error that would replace it. Such a reply is
// never refused, so a subscription or a broadcast that took effect says so.
const smallReply = 120

func (t *Responder) dispatch(c call) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic in %s: %v\n%s", c.method, r, debug.Stack())
		}
	}()
	if err := t.host.Yield(); err != nil {
		return err
	}
	m := methods[c.method]
	switch {
	case c.invalid != nil:
		return c.invalid
	case m == nil:
		return newError(jsonrpc2.CodeMethodNotFound, "unknown method %.100q", c.method)
	case m.needs >= needsHeaders && t.view == nil, m.needs == needsIndex && !t.view.Ready:
		return newError(jsonrpc2.CodeInternalError, "electrod is not ready: %s", t.Progress.Report())
	}
	if t.params.bind(m, c.params); t.params.err != nil {
		return t.params.err
	}
	return m.run(t, &t.params)
}

func (t *Responder) checkSize() error {
	if t.out.Len()-t.start > t.Limits.Reply || !t.host.Reserve(t.out.Len()) {
		return errReplyTooLarge
	}
	return nil
}

// step is called for each item of work that has no bound, written or not.
func (t *Responder) step() error {
	if t.out.seal() {
		if err := t.checkSize(); err != nil {
			return err
		}
	}
	if t.steps++; t.steps%256 == 0 {
		return t.host.Yield()
	}
	return nil
}

// refresh moves the turn to the current view.
func (t *Responder) refresh() {
	old := t.view
	t.view, t.txs = t.Feed.Acquire(), nil
	old.Release()
}
