package electrum

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
)

const (
	// GroupSize is how many calls are prepared together, from a batch or from a client that pipelines.
	GroupSize = query.PrefetchCount
	// aheadMemory bounds the results that are read ahead for a group. One that does not fit is read again in its turn.
	aheadMemory = 256 * size.KiB
)

// prepared is what has been read for a group of calls, on the responder's view. The calls themselves run in order, so
// preparing changes nothing that a client can see but the time.
type prepared struct {
	txs      query.Prefetched
	statuses map[shortid.ScriptID]status
	reserved size.Bytes
	at       time.Time
}

// answerGroup prepares calls, and passes them to answer in order for as long as it wants more.
func (r *Responder) answerGroup(calls []call, answer func(*call) (more bool)) {
	r.prefetch(calls)
	defer r.discardPrepared()
	r.prepared.at = time.Now()
	readAhead := false
	for i := range calls {
		if !readAhead && i+1 < len(calls) && r.view.Cold() {
			readAhead = true
			r.readAhead(calls[i:])
			r.prepared.at = time.Now()
		}
		if !answer(&calls[i]) {
			return
		}
	}
}

func (r *Responder) discardPrepared() {
	r.view.Txs().Discard(r.prepared.txs)
	r.conn.Release(r.prepared.reserved)
	r.prepared = prepared{}
}

// worthPreparing is false once calls are likely to be refused.
func (r *Responder) worthPreparing() bool {
	return r.refusals == 0 && r.view.NeedIndex() == nil && !query.OutOfTime(r.ctx) && r.conn.Context().Err() == nil
}

// prefetch gets the transactions that calls will ask for.
func (r *Responder) prefetch(calls []call) {
	var ids []chain.TxID
	for i := range calls {
		if calls[i].reads() == readsTx {
			r.params.bind(calls[i].method, calls[i].params)
			ids = append(ids, hashParam[chain.TxID](&r.params, 0))
		}
	}
	if len(ids) > 0 && r.worthPreparing() {
		r.prepared.txs = r.view.Txs().Prefetch(r.ctx, ids)
	}
}

// readAhead does the calls' reading in parallel.
func (r *Responder) readAhead(calls []call) {
	if !r.worthPreparing() {
		return
	}
	var scripts []shortid.ScriptID
	var questions []*call
	for i := range calls {
		c := &calls[i]
		switch c.reads() {
		case readsStatus:
			r.params.bind(c.method, c.params)
			scripts = append(scripts, scriptParam(r, &r.params))
		case readsIndex:
			questions = append(questions, c)
		}
	}
	r.readStatuses(scripts)
	r.readResults(questions)
}

// helper is a responder that shares nothing that changes with its session's own.
type helper struct {
	Responder
	output Output
	buffer [4 << 10]byte
}

var helpers = sync.Pool{New: func() any { return new(helper) }}

// helperOn gives a helper, which must be released.
func (r *Responder) helperOn(view query.View) *helper {
	h := helpers.Get().(*helper)
	h.output = NewOutput(h.buffer[:])
	h.Responder = Responder{Session: r.Session, ctx: r.ctx, view: view, out: &h.output, inBatch: r.inBatch}
	return h
}

func (h *helper) release() {
	h.Responder = Responder{}
	h.output = Output{}
	helpers.Put(h)
}

// readStatuses leaves out any status that fails, to be met again in its turn.
func (r *Responder) readStatuses(scripts []shortid.ScriptID) {
	if len(scripts) < 2 {
		return
	}
	statuses := make([]*status, len(scripts))
	_ = r.view.ReadParallel(len(scripts), func(worker query.View, i int) {
		h := r.helperOn(worker)
		defer h.release()
		current, err := h.status(scripts[i])
		if err == nil {
			statuses[i] = &current
		}
	})
	r.prepared.statuses = make(map[shortid.ScriptID]status, len(scripts))
	for i, current := range statuses {
		if current != nil {
			r.prepared.statuses[scripts[i]] = *current
		}
	}
}

func (r *Responder) readResults(calls []*call) {
	if len(calls) < 2 {
		return
	}
	if err := r.conn.Reserve(aheadMemory); err != nil {
		r.noteRefusal(err)
		return
	}
	r.prepared.reserved = aheadMemory
	var used atomic.Int64
	_ = r.view.ReadParallel(len(calls), func(worker query.View, i int) {
		done := r.outcomeOf(worker, calls[i])
		fits := size.Bytes(used.Add(int64(len(done.result)))) <= aheadMemory
		if fits && !errors.Is(done.err, query.ErrTooLongForParallel) {
			calls[i].done = done
		}
	})
}

// outcome is what a call wrote, or how it failed.
type outcome struct {
	result []byte
	err    error
}

// outcomeOf runs a call without writing to the client's output.
func (r *Responder) outcomeOf(view query.View, c *call) *outcome {
	h := r.helperOn(view)
	defer h.release()
	if err := h.run(c); err != nil {
		return &outcome{err: err}
	}
	return &outcome{result: bytes.Join(h.out.Take(), nil)}
}
