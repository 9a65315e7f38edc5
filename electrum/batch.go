package electrum

import (
	"errors"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"

	"electrod/internal/size"
	"electrod/query"
)

// mostRefusals is how many of a batch's members are worked out only to be refused for their size.
const mostRefusals = 3

// answerBatch writes one array with a reply for every id, all from one view and under one deadline.
//
// Its broadcasts are sent first, and that view is one that holds them. A notification cannot go inside the array,
// so this is the only order in which a member can show a broadcast and yet nothing that was not announced.
func (r *Responder) answerBatch(batch gjson.Result) {
	members := int(batch.Get("#").Num)
	if err := r.admitBatch(members); err != nil {
		r.out.failure("null", r.wireError(err))
		return
	}
	defer r.beginJob()()
	sent := r.sendBroadcasts(batch)
	if len(sent) > 0 {
		if err := r.advance(); err != nil {
			return
		}
	}
	replies := r.out.list()
	answer := func(c *call) bool {
		if c.id != "" {
			replies.next()
		}
		r.answer(c)
		return true
	}
	group := make([]call, 0, min(members, GroupSize))
	position := 0
	batch.ForEach(func(_, member gjson.Result) bool {
		c := decodeCall(member)
		c.done = sent[position]
		position++
		group = append(group, c)
		if hasRoom(group) && position < members {
			return true
		}
		r.answerGroup(group, answer)
		group = group[:0]
		return r.conn.Context().Err() == nil
	})
	replies.end()
	if !replies.started {
		r.out.truncate(r.start)
	}
}

// hasRoom lets a run of transactions go on past GroupSize, since those of one block are best fetched together.
func hasRoom(group []call) bool {
	if group[len(group)-1].reads() == readsTx {
		return len(group) < query.MostPrefetched
	}
	return len(group) < GroupSize
}

func (r *Responder) admitBatch(members int) error {
	if members == 0 {
		return newError(jsonrpc2.CodeInvalidRequest, "an empty batch")
	}
	if members > r.limits().Batch {
		return errBatchTooLarge
	}
	// Even the shortest member gets a reply, which is never refused, so room for those is found first.
	const leastReply = 192
	err := r.conn.Reserve(size.Bytes(members) * leastReply)
	if errors.Is(err, size.ErrNeverFits) {
		return errBatchTooLarge
	}
	return err
}

// checkBatch fails a member that is not worth beginning.
func (r *Responder) checkBatch(c *call) error {
	if query.OutOfTime(r.ctx) {
		return query.ErrTooSlow
	}
	mayBeLong := c.reads() == readsIndex || c.reads() == readsTx
	if mayBeLong && r.refusals >= mostRefusals {
		return r.refusal
	}
	return nil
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
		if c.method != nil && c.method.broadcasts {
			sent[position] = r.sendBroadcast(&c)
		}
		position++
		return true
	})
	return sent
}

func (r *Responder) sendBroadcast(c *call) *outcome {
	if err := r.awaitTurn(c); err != nil {
		return &outcome{err: err}
	}
	return r.outcomeOf(r.view, c)
}

// advance moves to the current view, and announces what is new in it ahead of the line that is yet to be written.
func (r *Responder) advance() (err error) {
	current, changed := r.view.Advance()
	r.view = current
	for {
		changed, err = r.Notify(changed)
		if err != nil || len(changed) == 0 {
			r.beginLine()
			return err
		}
	}
}
