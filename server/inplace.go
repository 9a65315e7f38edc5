package server

// A client that waits for each reply before it asks again is answered by its reader, which spares waking a second
// goroutine for every request. If that work has to pause, a new reader takes over, so that pings and hang-ups are seen.

// chattyAfter is how many lines a client sends before its reader works for it. Working grows the reader's stack,
// which is not worth it for the many connections that say a few words and then idle.
const chattyAfter = 16

// becomeWorker makes the reader the worker for a request, if that is the only one and there is no worker.
func (c *conn) becomeWorker(r *request) bool {
	if c.linesRead <= chattyAfter || c.lines.in.Buffered() > 0 || r.message.PingReply() != nil {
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

// workAsReader follows becomeWorker. It fails with errHandedOver if the work had to pause.
func (c *conn) workAsReader() error {
	for {
		c.workerReads = true
		c.workUntilIdle()
		handedOver := !c.workerReads
		c.workerReads = false
		if handedOver {
			c.work()
			return errHandedOver
		}
		if c.retire() {
			return nil
		}
	}
}

// handOverReading is called by the worker before it pauses.
func (c *conn) handOverReading() {
	if c.workerReads {
		c.workerReads = false
		go c.readOn()
	}
}
