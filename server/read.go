package server

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"time"

	"electrod/electrum"
	"electrod/internal/size"
)

var (
	errWrongProtocol = errors.New("not the Electrum protocol")
	errHandedOver    = errors.New("another goroutine reads now")

	httpRequest = regexp.MustCompile(`^[A-Z]+ \S+ HTTP/`)
)

// read takes requests until the client has no more, which is io.EOF.
func (c *conn) read() error {
	c.lines = newLineReader(c.stream, c.server.config.Load().MaxLine, c.Client)
	if err := c.refuseTLS(); err != nil {
		return err
	}
	c.readOn()
	return <-c.readEnded
}

// readOn is the reader, until reading ends or it hands that job to another goroutine.
func (c *conn) readOn() {
	var err error
	for err == nil {
		err = c.readRequest()
	}
	if !errors.Is(err, errHandedOver) {
		c.readEnded <- err
	}
}

func (c *conn) readRequest() error {
	if err := c.renewIdleTimeout(); err != nil {
		return err
	}
	l, err := c.lines.next()
	c.linesRead++
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if c.linesRead == 1 && httpRequest.Match(l.text) {
		// Dropping it also keeps a web page from posting requests to a local server.
		c.wrongPort("a client sent HTTP to an Electrum port; browsers use listen.http")
		return errWrongProtocol
	}
	r := c.decode(l)
	clear(l.text) // it may hold a scan key
	if r == nil {
		return err
	}
	if err == nil && c.becomeWorker(r) {
		return c.workAsReader()
	}
	c.enqueue(r)
	return err
}

// decode gives nil for a blank line.
func (c *conn) decode(l line) *request {
	switch {
	case errors.Is(l.refusal, errLineTooLong):
		c.Warn("a client sent a line over limits.max_line")
		return &request{message: electrum.TooLong(c.server.config.Load().MaxLine.String())}
	case errors.Is(l.refusal, size.ErrNeverFits):
		c.Warn("a client sent a line too long for the memory that clients have; raise memory")
		return &request{message: electrum.TooLong("what the server has memory for")}
	case l.refusal != nil:
		return &request{message: electrum.NoMemory()}
	case len(bytes.TrimSpace(l.text)) == 0:
		c.Return(l.charged)
		return nil
	}
	r := &request{message: electrum.Decode(l.text), length: electrum.Footprint(l.text)}
	r.charged = min(l.charged, r.weight())
	c.Return(l.charged - r.charged)
	return r
}

func (c *conn) renewIdleTimeout() error {
	return c.socket.SetReadDeadline(time.Now().Add(c.server.config.Load().IdleTimeout))
}

// refuseTLS looks at the client's first byte. A TLS handshake may hold no line end to wait for.
func (c *conn) refuseTLS() error {
	if err := c.renewIdleTimeout(); err != nil {
		return err
	}
	isTLS, err := c.lines.startsWithTLS()
	if isTLS {
		c.wrongPort("a client sent TLS to a plain port; turn off TLS in the wallet, or use the TLS port")
		return errWrongProtocol
	}
	return err
}
