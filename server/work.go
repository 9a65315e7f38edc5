package server

import (
	"maps"
	"slices"
	"sync"

	"electrod/electrum"
	"electrod/internal/shortid"
	"electrod/internal/size"
)

// workspace is a worker's memory.
type workspace struct {
	output   [16 << 10]byte // where it starts to build its replies
	requests [electrum.GroupSize]*request
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Recheck implements electrum.Conn.
func (c *conn) Recheck(id shortid.ScriptID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dirty == nil {
		c.dirty = map[shortid.ScriptID]struct{}{}
	}
	c.dirty[id] = struct{}{}
	c.wakeLocked()
}

// Wake implements electrum.Conn.
func (c *conn) Wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.woken = true
	c.wakeLocked()
}

func (c *conn) wakeLocked() {
	if !c.working && !c.closed && !c.Dropped() {
		c.working = true
		c.server.workers.start(c.work)
	}
}

// work responds until nothing is left to do.
func (c *conn) work() {
	for {
		c.workUntilIdle()
		if c.retire() {
			return
		}
	}
}

func (c *conn) workUntilIdle() {
	c.BeginWork()
	defer c.EndWork()
	space := workspaces.Get().(*workspace)
	defer workspaces.Put(space)
	out := electrum.NewOutput(space.output[:])
	c.StartClock()
	for c.hasWork() {
		c.respond(&out, space)
	}
	c.StopClock()
	c.flush()
}

func (c *conn) hasWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hasWorkLocked()
}

func (c *conn) hasWorkLocked() bool {
	pending := len(c.queue) > 0 || len(c.dirty) > 0 || c.woken || len(c.unnotified) > 0
	return pending && !c.Dropped()
}

// retire ends the worker, unless more work has come.
func (c *conn) retire() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hasWorkLocked() {
		return false
	}
	c.working = false
	c.queue = nil
	c.changed.Broadcast()
	return true
}

// takeWork gives the next requests, and has the scripts that have changed in c.unnotified. It gives none while scripts
// of an earlier turn are left.
func (c *conn) takeWork(space *workspace) []*request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unnotified) > 0 {
		return nil
	}
	if len(c.dirty) > 0 {
		c.unnotified = slices.Collect(maps.Keys(c.dirty))
		c.dirty = nil
	}
	c.woken = false
	return c.dequeueLocked(space.requests[:0])
}

// respond brings the client up to date with the current view, and then answers
// requests from that same view. So no reply shows a tip or a history that its
// notifications have not announced.
func (c *conn) respond(out *electrum.Output, space *workspace) {
	var requests []*request
	responder := c.session.Begin(out, func() { requests = c.takeWork(space) })
	defer func() { clear(requests) }()
	rest, err := responder.Notify(c.unnotified)
	c.unnotified = rest
	answered := 0
	if err == nil && len(rest) == 0 {
		c.unnotified = nil
		answered = answer(responder, requests)
	}
	responder.End()
	if answered < len(requests) {
		c.putBack(requests[answered:])
	}
	c.publish()
	var charged size.Bytes
	for _, r := range requests[:answered] {
		charged += r.charged
		r.message = electrum.Message{} // the client may be slow to take its output
	}
	c.Return(charged)
	c.Settle(out.Len())
	c.deliver(out.Take())
	c.Settle(0)
	if c.session.Done {
		c.flush()
		c.Drop()
	}
}

// answer says how many of the requests it has dealt with.
func answer(responder *electrum.Responder, requests []*request) int {
	if len(requests) > 1 {
		messages := make([]*electrum.Message, len(requests))
		for i, r := range requests {
			messages[i] = &r.message
		}
		return responder.AnswerTogether(messages)
	}
	if len(requests) == 1 && requests[0].claim() {
		responder.Answer(&requests[0].message)
	}
	return len(requests)
}
