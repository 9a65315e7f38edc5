package server

import (
	"sync/atomic"
	"time"
)

// probeEvery is how long a client goes without output, while it is not being read, before it is probed.
const probeEvery = 500 * time.Millisecond

// probe finds out whether a client is still there, at times when reading cannot tell: its queue is full, or it has
// stopped sending, as nc does while it waits for its replies. Only a write can, so a space is sent now and then, which
// JSON allows before a message. If the client has gone, its machine refuses the first and the second fails.
func (c *conn) probe() (stop func()) {
	var stopped atomic.Bool
	writes := c.socket.writes.Load()
	var check func()
	check = func() {
		if stopped.Load() || c.Dropped() {
			return
		}
		if c.socket.writes.Load() == writes {
			c.send([][]byte{[]byte(" ")})
		}
		writes = c.socket.writes.Load()
		time.AfterFunc(probeEvery, check)
	}
	first := time.AfterFunc(probeEvery, check)
	return func() {
		stopped.Store(true)
		first.Stop()
	}
}
