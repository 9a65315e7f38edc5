package server

import (
	"maps"
	"slices"
	"sync"

	"electrod/electrum"
	"electrod/internal/shortid"
)

// outputBuffer is where a worker starts to build its replies.
type outputBuffer [16 << 10]byte

var outputBuffers = sync.Pool{New: func() any { return new(outputBuffer) }}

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
	if !c.working && !c.closed && !c.Dropped() {
		c.working = true
		c.server.workers.start(c.work)
	}
}

// work responds until nothing is left to do.
func (c *conn) work() {
	buffer := outputBuffers.Get().(*outputBuffer)
	defer outputBuffers.Put(buffer)
	out := electrum.NewOutput(buffer[:])
	for {
		c.StartClock()
		for c.hasWork() {
			c.respond(&out)
		}
		c.StopClock()
		c.flush()
		if c.retire() {
			return
		}
	}
}

func (c *conn) hasWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hasWorkLocked()
}

func (c *conn) hasWorkLocked() bool {
	pending := len(c.queue) > 0 || len(c.dirty) > 0 || c.tipDirty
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

// takeWork returns the next request, or nil, and the scripts that have changed.
func (c *conn) takeWork() (*request, map[shortid.ScriptID]struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	dirty := c.dirty
	c.dirty = nil
	c.tipDirty = false
	return c.dequeueLocked(), dirty
}

// respond brings the client up to date with the current view, and then answers one
// request from that same view. So no reply shows a tip or a history that its
// notifications have not announced.
func (c *conn) respond(out *electrum.Output) {
	var r *request
	var dirty map[shortid.ScriptID]struct{}
	responder := c.session.Begin(c.Context(), out, func() { r, dirty = c.takeWork() })
	err := responder.Notify(slices.Collect(maps.Keys(dirty)))
	if r != nil && err == nil && r.claim() {
		responder.Answer(r.message)
	}
	responder.End()
	c.publishName()
	if r != nil {
		c.ReturnMemory(r.memory)
	}
	if err != nil || !c.Reserve(out.Len()) {
		c.Drop()
	}
	c.deliver(out.Take())
	c.ReleaseOutput()
	if c.session.Done {
		c.flush()
		c.Drop()
	}
}

func (c *conn) publishName() {
	name := c.session.Client()
	if name != c.name {
		c.name = name
		c.server.roster.set(c, name)
	}
}
