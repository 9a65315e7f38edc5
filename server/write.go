package server

import (
	"errors"
	"os"
	"time"
)

// coalesceBelow is how much output may wait for the replies behind it, so that
// pipelined requests share a system call.
const coalesceBelow = 16 << 10

// holdBack keeps short output for a later write, if it fits.
func (c *conn) holdBack(chunks [][]byte) bool {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if len(chunks) > 1 || len(c.unsent)+len(chunks[0]) > coalesceBelow {
		return false
	}
	c.unsent = append(c.unsent, chunks[0]...)
	return true
}

// send writes what was held back and then chunks, which must be whole lines. It
// blocks while the client does not read, and drops one that never does.
func (c *conn) send(chunks [][]byte) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.writeLocked(c.unsent)
	c.unsent = nil
	for _, chunk := range chunks {
		c.writeLocked(chunk)
	}
	if c.account.writing.Swap(0) != 0 {
		_ = c.socket.SetWriteDeadline(time.Time{}) // TLS and WebSocket also write while they read
	}
}

func (c *conn) flush() { c.send(nil) }

func (c *conn) writeLocked(data []byte) {
	const piece = 128 << 10 // that must get through within the timeout
	for len(data) > 0 && c.ctx.Err() == nil {
		now := time.Now()
		c.account.writing.CompareAndSwap(0, now.UnixNano())
		_ = c.socket.SetWriteDeadline(now.Add(c.server.limits.Write)) // fails only if the write will too
		n, err := c.stream.Write(data[:min(len(data), piece)])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.server.notices.warn("dropping a client that does not read its replies", "client", c.socket.RemoteAddr())
		}
		if data = data[n:]; err != nil {
			c.drop()
		}
	}
}
