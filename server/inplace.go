package server

import "time"

// A client that waits for each reply before it asks again is answered by its reader, which spares waking a second
// goroutine for every request. If that work pauses for long, a new reader takes over, to see pings and hang-ups.

// What a connection's reader is doing.
const (
	readerReads int32 = iota
	readerWorks
	readerPaused // its work has paused at least once
)

// reliefAfter is longer than most waits for a block file or for the node, and far shorter than pingPatience.
const reliefAfter = 10 * time.Millisecond

// chattyAfter is how many lines a client sends before its reader works for it. Working grows the reader's stack,
// which is not worth it for the many connections that say a few words and then idle.
const chattyAfter = 16

// becomeWorker makes the reader the worker for a request, if that is the only one and there is no worker.
func (c *conn) becomeWorker(r *request) bool {
	if c.linesRead <= chattyAfter || c.lines.in.Buffered() > 0 || c.session.PingReply(&r.message) != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.working {
		return false
	}
	c.working = true
	c.pushLocked(r)
	return true
}

// workAsReader follows becomeWorker. It fails with errHandedOver if another reader has taken over meanwhile.
func (c *conn) workAsReader() error {
	for {
		c.reader.Store(readerWorks)
		c.workUntilIdle()
		if c.reader.Swap(readerReads) == readerReads {
			c.work()
			return errHandedOver
		}
		if c.retire() {
			return nil
		}
	}
}

// handOverReading is called by the worker before it pauses. It leaves one timer running at most, which may find a
// later pause than the one that started it; that costs a goroutine and changes nothing else.
func (c *conn) handOverReading() {
	paused := c.reader.CompareAndSwap(readerWorks, readerPaused)
	if paused && !c.reliefDue.Swap(true) {
		time.AfterFunc(reliefAfter, c.relieveReader)
	}
}

func (c *conn) relieveReader() {
	c.reliefDue.Store(false)
	if c.reader.CompareAndSwap(readerPaused, readerReads) {
		c.readOn()
	}
}
