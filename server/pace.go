package server

import (
	"runtime"
	"time"
)

// quantum is how long a session works before it lets others go first.
const quantum = 5 * time.Millisecond

// pace times a worker. Cost is measured, not estimated: it is the time that the
// worker spent on the client, waiting for the disk and the node included.
//
// A session that has worked for a quantum is heavy, and from then on needs one
// of the server's cores. Those go round in order of asking, and each stranger's
// address has one place in that queue however many connections it opens.
type pace struct {
	since   time.Time     // when the clock was started
	worked  time.Duration // before then, in this quantum
	heavy   bool
	hasCore bool
	mustPay bool // the address may be over its share
	idleAt  time.Time
}

func (c *conn) startClock() {
	p := &c.pace
	if p.since = time.Now(); p.since.Sub(p.idleAt) > 10*quantum {
		p.worked, p.heavy = 0, false
	}
	p.mustPay = !c.peer.trusted
}

func (c *conn) stopClock() {
	p, now := &c.pace, time.Now()
	c.releaseCore()
	c.server.peers.charge(c.peer, now.Sub(p.since), now)
	p.worked, p.idleAt = p.worked+now.Sub(p.since), now
}

// Yield implements electrum.Conn.
func (c *conn) Yield() error {
	p := &c.pace
	if p.worked+time.Since(p.since) >= quantum {
		c.stopClock()
		c.flush()
		runtime.Gosched()
		c.startClock()
		p.worked, p.heavy = 0, true
	}
	if p.mustPay {
		p.mustPay = false
		if wait := c.server.peers.charge(c.peer, 0, p.since); wait > 0 {
			c.server.notices.warn("slowing a client that is over limits.work_share", "client", c.socket.RemoteAddr())
			c.offTheClock(func() {
				c.flush()
				select {
				case <-time.After(wait):
				case <-c.ctx.Done():
				}
			})
		}
	}
	if p.heavy && !p.hasCore {
		c.offTheClock(c.acquireCore)
	}
	return c.ctx.Err()
}

func (c *conn) offTheClock(wait func()) {
	start := time.Now()
	wait()
	c.pace.since = c.pace.since.Add(time.Since(start))
}

// BeforeWait implements electrum.Conn.
func (c *conn) BeforeWait() {
	c.releaseCore()
	c.offTheClock(c.flush)
}

func (c *conn) acquireCore() {
	if !c.peer.trusted {
		select {
		case c.peer.turn <- struct{}{}:
		case <-c.ctx.Done():
			return
		}
	}
	if c.pace.hasCore = c.server.cores.Acquire(c.ctx, 1) == nil; !c.pace.hasCore && !c.peer.trusted {
		<-c.peer.turn
	}
}

func (c *conn) releaseCore() {
	if !c.pace.hasCore {
		return
	}
	c.pace.hasCore = false
	c.server.cores.Release(1)
	if !c.peer.trusted {
		<-c.peer.turn
	}
}
