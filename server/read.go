package server

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sync/atomic"
	"time"

	"electrod/electrum"
	"electrod/internal/size"
)

const (
	// requestCost is a queued request besides its text.
	requestCost size.Bytes = 200
	// maxQueued pauses the reading of a client that sends faster than it is answered.
	maxQueued = 256 * size.KiB
	// pingPatience is how long a ping keeps its place in line before it jumps the queue.
	pingPatience = 100 * time.Millisecond
)

var (
	errWrongProtocol = errors.New("not the Electrum protocol")

	httpRequest = regexp.MustCompile(`^[A-Z]+ \S+ HTTP/`)
)

type request struct {
	message  electrum.Message
	memory   size.Bytes // taken from the client's account
	answered atomic.Bool
}

// weight is how much of the queue the request fills.
func (r *request) weight() size.Bytes { return max(r.memory, requestCost) }

// claim reports whether the caller is the first to ask, and so must answer the request.
func (r *request) claim() bool { return !r.answered.Swap(true) }

// read queues requests until the client has no more, which is io.EOF.
func (c *conn) read() error {
	config := &c.server.config
	lines := newLineReader(c.stream, config.MaxLine, c.Client)
	if err := c.refuseTLS(lines); err != nil {
		return err
	}
	for first := true; ; first = false {
		if err := c.renewIdleTimeout(); err != nil {
			return err
		}
		line, err := lines.next()
		switch {
		case errors.Is(err, errLineTooLong):
			c.Warn("a client sent a line over limits.max_line")
			c.enqueue(&request{message: electrum.TooLong(config.MaxLine.String())})
			continue
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case first && httpRequest.Match(line):
			// Dropping it also keeps a web page from posting requests to a local server.
			c.wrongPort("a client sent HTTP to an Electrum port; browsers use listen.http")
			return errWrongProtocol
		case len(bytes.TrimSpace(line)) > 0:
			r := &request{message: electrum.Decode(line), memory: size.Bytes(len(line)) + requestCost}
			if !c.TakeMemory(r.memory) {
				return errNoMemory
			}
			c.enqueue(r)
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) renewIdleTimeout() error {
	return c.socket.SetReadDeadline(time.Now().Add(c.server.config.IdleTimeout))
}

// refuseTLS looks at the client's first byte. A TLS handshake may hold no line end to wait for.
func (c *conn) refuseTLS(lines lineReader) error {
	if err := c.renewIdleTimeout(); err != nil {
		return err
	}
	isTLS, err := lines.startsWithTLS()
	if isTLS {
		c.wrongPort("a client sent TLS to a plain port; turn off TLS in the wallet, or use the TLS port")
		return errWrongProtocol
	}
	return err
}

// enqueue waits for room in the queue.
func (c *conn) enqueue(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.queued >= maxQueued && c.working {
		c.changed.Wait()
	}
	mayWait := c.working || !c.Trusted()
	if mayWait {
		c.hurryIfPing(r)
	}
	c.queue = append(c.queue, r)
	c.queued += r.weight()
	c.wakeLocked()
}

// dequeueLocked returns the oldest request, or nil.
func (c *conn) dequeueLocked() *request {
	if len(c.queue) == 0 {
		return nil
	}
	r := c.queue[0]
	c.queue[0] = nil
	c.queue = c.queue[1:]
	c.queued -= r.weight()
	c.changed.Broadcast()
	return r
}

// hurryIfPing answers a ping out of turn if it is kept waiting. Wallets take a late one for a dead server.
func (c *conn) hurryIfPing(r *request) {
	reply := r.message.PingReply()
	if reply == nil {
		return
	}
	time.AfterFunc(pingPatience, func() {
		if r.claim() {
			c.send([][]byte{reply})
		}
	})
}
