package server

import (
	"maps"
	"slices"
	"sync"

	"electrod/electrum"
	"electrod/internal/shortid"
	"electrod/internal/size"
)

var buffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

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

func (c *conn) markTip() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tipDirty = true
	c.wakeLocked()
}

func (c *conn) wakeLocked() {
	if !c.working && !c.closed && c.ctx.Err() == nil {
		c.working = true
		c.server.workers.start(c.work)
	}
}

// work takes turns until nothing is left to do.
func (c *conn) work() {
	buffer := buffers.Get().(*[16 << 10]byte)
	defer buffers.Put(buffer)
	out := electrum.NewOutput(buffer[:])
	for more := true; more; more = !c.retire() {
		for c.startClock(); c.hasWork() && c.ctx.Err() == nil; {
			c.turn(&out)
		}
		c.stopClock()
		c.flush()
	}
}

func (c *conn) hasWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hasWorkLocked()
}

func (c *conn) hasWorkLocked() bool { return len(c.queue) > 0 || len(c.dirty) > 0 || c.tipDirty }

func (c *conn) retire() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hasWorkLocked() && c.ctx.Err() == nil {
		return false
	}
	c.working, c.queue = false, nil
	c.changed.Broadcast()
	return true
}

// turn brings the client up to date with the current view, and then answers one
// request from that same view. So no reply shows a tip or a history that its
// notifications have not announced.
func (c *conn) turn(out *electrum.Output) {
	var r *request
	var dirty map[shortid.ScriptID]struct{}
	turn := c.session.Begin(c.ctx, out, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		dirty, c.dirty, c.tipDirty = c.dirty, nil, false
		if len(c.queue) > 0 {
			r, c.queue[0], c.queue = c.queue[0], nil, c.queue[1:]
			c.queued -= max(r.size, requestCost)
			c.changed.Broadcast()
		}
	})
	err := turn.Notify(slices.Collect(maps.Keys(dirty)))
	if r != nil && err == nil && !r.answered.Swap(true) {
		turn.Answer(r.message)
	}
	turn.End()
	if name := c.session.Client(); name != *c.account.name.Load() {
		c.account.name.Store(new(name))
	}
	if r != nil {
		c.account.give(r.size)
	}
	if err != nil || !c.Reserve(out.Len()) {
		c.drop()
	}
	c.deliver(out.Take())
	if c.held > 0 {
		c.account.give(c.held)
		c.held = 0
	}
	if c.session.Done {
		c.flush()
		c.drop()
	}
}

// Reserve implements electrum.Conn.
func (c *conn) Reserve(length size.Bytes) bool {
	if length <= max(c.held, coalesceBelow) {
		return true
	}
	if !c.account.take(length - c.held) {
		return false
	}
	c.held = length
	return true
}

// deliver sends a turn's output. Waiting for the client is not work, and must not keep a core.
func (c *conn) deliver(chunks [][]byte) {
	if !c.holdBack(chunks) {
		c.stopClock()
		c.send(chunks)
		c.startClock()
	}
}
