package electrum

import (
	"bytes"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/query"
)

// answerBatch writes one array with a reply for every id, all from one view.
//
// Its broadcasts are sent first, and that view is one that holds them. A notification cannot go inside the array,
// so this is the only order in which a member can show a broadcast and yet nothing that was not announced.
func (r *Responder) answerBatch(batch gjson.Result) {
	if refusal := r.admitBatch(batch); refusal != nil {
		r.out.failure("null", refusal)
		return
	}
	sent := r.sendBroadcasts(batch)
	if len(sent) > 0 {
		if err := r.advance(); err != nil {
			r.Done = true
			return
		}
	}
	replies := r.out.list()
	group := make([]call, 0, 8)
	position := 0
	batch.ForEach(func(_, member gjson.Result) bool {
		c := decodeCall(member)
		c.done = sent[position]
		position++
		group = append(group, c)
		if len(group) == query.PrefetchCount {
			r.answerGroup(group, &replies)
			group = group[:0]
		}
		return true
	})
	r.answerGroup(group, &replies)
	replies.end()
	if !replies.started {
		r.out.truncate(r.start)
	}
}

func (r *Responder) admitBatch(batch gjson.Result) *jsonrpc2.Error {
	// Even the shortest member gets a reply, which is never refused, so room for those is found first.
	const leastReply = 256
	members := int(batch.Get("#").Num)
	if members == 0 {
		return newError(jsonrpc2.CodeInvalidRequest, "an empty batch")
	}
	if members > r.Limits.Batch || !r.conn.Reserve(r.out.Len()+size.Bytes(members)*leastReply) {
		return errBatchTooLarge
	}
	return nil
}

// outcome is what a call wrote, or how it failed.
type outcome struct {
	result []byte
	err    error
}

// sendBroadcasts runs the members that broadcast, and gives their outcomes by position.
func (r *Responder) sendBroadcasts(batch gjson.Result) map[int]*outcome {
	// Most batches need not be read twice: a method's name is spelt out, or else it has an escape.
	if !strings.Contains(batch.Raw, "broadcast") && !strings.Contains(batch.Raw, `\u`) {
		return nil
	}
	sent := map[int]*outcome{}
	position := 0
	batch.ForEach(func(_, member gjson.Result) bool {
		c := decodeCall(member)
		if m := methods[c.method]; m != nil && m.broadcasts {
			sent[position] = r.runAside(c)
		}
		position++
		return true
	})
	return sent
}

// runAside runs a call without writing to the client's output.
func (r *Responder) runAside(c call) *outcome {
	aside := *r
	aside.out = new(Output)
	err := aside.writeResult(c)
	return &outcome{bytes.Join(aside.out.Take(), nil), err}
}

// advance moves to the current view, and announces what is new in it ahead of the line that is yet to be written.
func (r *Responder) advance() error {
	current, changed := r.view.Advance()
	r.view = current
	err := r.Notify(changed)
	r.start = r.out.Len()
	return err
}

func (r *Responder) answerGroup(group []call, replies *list) {
	r.prefetch(group)
	for _, c := range group {
		if c.id != "" {
			replies.next()
		}
		r.answer(c)
	}
	r.prefetched = query.Prefetched{}
}

// prefetch gets the transactions that calls will ask for.
func (r *Responder) prefetch(calls []call) {
	const name = "blockchain.transaction.get"
	var ids []chain.TxID
	for i := range calls {
		if calls[i].method == name {
			r.params.bind(methods[name], calls[i].params)
			ids = append(ids, hashParam[chain.TxID](&r.params, 0))
		}
	}
	if len(ids) > 0 && r.view.NeedIndex() == nil {
		r.prefetched = r.view.Prefetch(r.ctx, ids)
	}
}
