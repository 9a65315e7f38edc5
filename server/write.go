package server

import (
	"slices"

	"electrod/server/limits"
)

const (
	// coalesceBelow is how much output may wait for the replies behind it, so that
	// pipelined requests share a system call.
	coalesceBelow = 16 << 10
	// maxWrite is the most that must get through within one write timeout.
	maxWrite = 128 << 10
)

// deliver sends the worker's output. Waiting for the client is not work, and must not keep a core.
func (c *conn) deliver(chunks [][]byte) {
	if c.holdBack(chunks) {
		return
	}
	c.StopClock()
	if len(chunks) > 1 { // a shorter write seldom waits
		c.handOverReading()
	}
	c.send(chunks)
	c.StartClock()
}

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
	c.EndWrite()
}

func (c *conn) flush() { c.send(nil) }

// beforePause sees to it that the worker's pause holds nothing else up.
func (c *conn) beforePause() {
	c.handOverReading()
	c.flush()
}

func (c *conn) writeLocked(data []byte) {
	for piece := range slices.Chunk(data, maxWrite) {
		if c.Dropped() {
			return
		}
		c.BeginWrite()
		if _, err := c.stream.Write(piece); err != nil {
			c.Drop()
		}
		if len(piece) >= limits.Stride {
			c.EndWrite()
		}
	}
}
