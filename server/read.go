package server

import (
	"bufio"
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
	readBufferSize = 2048
	// requestCost is a queued request besides its text.
	requestCost size.Bytes = 200
	// maxQueued pauses the reading of a client that sends faster than it is answered.
	maxQueued = 256 * size.KiB
	// pingPatience is how long a ping keeps its place in line before it jumps the queue.
	pingPatience = 100 * time.Millisecond
)

var (
	errWrongProtocol = errors.New("not the Electrum protocol")
	errLineTooLong   = errors.New("line too long")
	errNoMemory      = errors.New("no memory for the client")

	httpRequest = regexp.MustCompile(`^[A-Z]+ \S+ HTTP/`)
)

type request struct {
	message  electrum.Message
	size     size.Bytes
	answered atomic.Bool
}

// read queues requests until the client has no more, which is io.EOF.
func (c *conn) read() error {
	in := bufio.NewReaderSize(c.stream, readBufferSize)
	for first := true; ; first = false {
		if err := c.socket.SetReadDeadline(time.Now().Add(c.server.limits.Idle)); err != nil {
			return err
		}
		if first {
			if start, _ := in.Peek(1); bytes.Equal(start, []byte{0x16}) {
				c.wrongPort("a client sent TLS to a plain port; turn off TLS in the wallet, or use the TLS port")
				return errWrongProtocol
			}
		}
		line, err := c.readLine(in)
		switch {
		case errors.Is(err, errLineTooLong):
			c.server.notices.warn("a client sent a line over limits.max_line", "client", c.socket.RemoteAddr())
			c.enqueue(&request{message: electrum.TooLong(c.server.limits.Line.String())})
			continue
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case first && httpRequest.Match(line):
			// Dropping it also keeps a web page from posting requests to a local server.
			c.wrongPort("a client sent HTTP to an Electrum port; browsers use listen.http")
			return errWrongProtocol
		case len(bytes.TrimSpace(line)) > 0:
			r := &request{message: electrum.Decode(line), size: size.Bytes(len(line)) + requestCost}
			if !c.account.take(r.size) {
				return errNoMemory
			}
			c.enqueue(r)
		}
		if err != nil {
			return err
		}
	}
}

// readLine returns a line that is valid until the next call. One that is too
// long is read to its end and thrown away.
func (c *conn) readLine(in *bufio.Reader) ([]byte, error) {
	part, err := in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) && size.Bytes(len(part)) <= c.server.limits.Line {
		return part, err
	}
	c.account.reading.Store(time.Now().UnixNano())
	var line []byte
	var held, length size.Bytes
	defer func() {
		c.account.give(held)
		c.account.reading.Store(0)
	}()
	for ; ; part, err = in.ReadSlice('\n') {
		if length += size.Bytes(len(part)); length > c.server.limits.Line {
			line = nil
		} else if line = append(line, part...); size.Bytes(cap(line)) > held {
			if !c.account.take(size.Bytes(cap(line)) - held) {
				return nil, errNoMemory
			}
			held = size.Bytes(cap(line))
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case line == nil && err == nil:
			return nil, errLineTooLong
		default:
			return line, err
		}
	}
}

// enqueue waits for room in the queue.
func (c *conn) enqueue(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.queued >= maxQueued && c.working {
		c.changed.Wait()
	}
	if c.working || !c.peer.trusted { // it may have to wait
		c.hurryIfPing(r)
	}
	c.queue, c.queued = append(c.queue, r), c.queued+max(r.size, requestCost)
	c.wakeLocked()
}

// hurryIfPing answers a ping out of turn if it is kept waiting. Wallets take a late one for a dead server.
func (c *conn) hurryIfPing(r *request) {
	reply := r.message.PingReply()
	if reply == nil {
		return
	}
	time.AfterFunc(pingPatience, func() {
		if !r.answered.Swap(true) {
			c.send([][]byte{reply})
		}
	})
}
