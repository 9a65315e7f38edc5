package server

import (
	"slices"
	"sync/atomic"
	"time"

	"electrod/electrum"
	"electrod/internal/size"
)

const (
	// requestCost is a queued request besides its text.
	requestCost size.Bytes = 250
	// maxQueued pauses the reading of a client that sends faster than it is answered.
	maxQueued = 256 * size.KiB
	// pingPatience is how long a ping keeps its place in line before it jumps the queue.
	pingPatience = 100 * time.Millisecond
	// mostHurried bounds the pings that may jump it at once, as each takes a goroutine until the client reads.
	mostHurried = 4
)

type request struct {
	message  electrum.Message
	length   size.Bytes // of its text in memory
	charged  size.Bytes // to the client's account
	answered atomic.Bool
}

// weight is how much of the queue the request fills.
func (r *request) weight() size.Bytes { return r.length + requestCost }

// claim reports whether the caller is the first to ask, and so must answer the request.
func (r *request) claim() bool { return !r.answered.Swap(true) }

// enqueue waits for room in the queue.
func (c *conn) enqueue(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	mayWait := c.working || !c.Trusted()
	if mayWait {
		c.hurryIfPing(r)
	}
	if !c.makeRoomLocked(r) {
		stop := c.probe()
		for !c.makeRoomLocked(r) {
			c.changed.Wait()
		}
		stop()
	}
	c.pushLocked(r)
	c.wakeLocked()
}

// makeRoomLocked charges for a short request, unless it is the only one that waits: connCost covers that. So a short
// request is never refused for lack of memory. It is only read later.
func (c *conn) makeRoomLocked(r *request) bool {
	switch {
	case len(c.queue) == 0 || !c.working:
		return true
	case c.queued >= maxQueued:
		return false
	case r.charged > 0:
		return true
	case c.TakeIfSpare(r.weight()):
		r.charged = r.weight()
		return true
	}
	return false
}

func (c *conn) pushLocked(r *request) {
	c.queue = append(c.queue, r)
	c.queued += r.weight()
}

// dequeueLocked appends to group the oldest request, if there is one, and those behind it that can be answered with it.
func (c *conn) dequeueLocked(group []*request) []*request {
	for _, r := range c.queue {
		if len(group) == electrum.GroupSize || (len(group) > 0 && !r.message.Joins(&group[0].message)) {
			break
		}
		group = append(group, r)
		c.queued -= r.weight()
	}
	clear(c.queue[:len(group)])
	c.queue = c.queue[len(group):]
	c.changed.Broadcast()
	return group
}

// putBack undoes dequeueLocked.
func (c *conn) putBack(requests []*request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = slices.Concat(requests, c.queue)
	for _, r := range requests {
		c.queued += r.weight()
	}
}

// hurryIfPing answers a ping out of turn if it is kept waiting. Wallets take a late one for a dead server.
func (c *conn) hurryIfPing(r *request) {
	reply := c.session.PingReply(&r.message)
	if reply == nil || c.hurried.Load() >= mostHurried {
		return
	}
	c.hurried.Add(1)
	time.AfterFunc(pingPatience, func() {
		defer c.hurried.Add(-1)
		if r.claim() {
			c.send([][]byte{reply})
		}
	})
}
