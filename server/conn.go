package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"electrod/electrum"
	"electrod/internal/caller"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/server/limits"
)

const (
	// connCost is an idle connection's goroutine, buffers and TLS state.
	connCost = 16 * size.KiB
	// handshakeCost is the stack and buffers of a handshake, which may read up to maxHandshake.
	handshakeCost = 80 * size.KiB
	// maxHandshake is for TLS, and again for WebSocket. Wallets send 2 KiB at most.
	maxHandshake = 16 << 10
	// goodbyeTimeout replaces the write timeout once a connection is closing.
	goodbyeTimeout = time.Second
)

// conn is one Electrum client. Its goroutine reads; a second one, the worker, exists
// only while there is something to answer or notify.
type conn struct {
	*limits.Client
	server    *Server
	socket    timedSocket
	stream    io.ReadWriteCloser // lines, inside any TLS and WebSocket
	encrypted bool
	anySite   bool // it is a web page whose site is not listed by name

	// For the roster.
	transport     string
	since         time.Time
	subscriptions atomic.Int32

	mu      sync.Mutex
	changed sync.Cond // the queue has shrunk, or the worker has retired
	queue   []*request
	queued  size.Bytes
	dirty   map[shortid.ScriptID]struct{}
	woken   bool
	working bool
	closed  bool

	// The reader's own.
	lines     lineReader
	linesRead int
	readEnded chan error

	hurried   atomic.Int32 // pings that are due to be answered out of turn
	reader    atomic.Int32 // readerReads, readerWorks or readerPaused
	reliefDue atomic.Bool  // relieveReader will run

	writeMu sync.Mutex
	unsent  []byte // whole lines, held back to share a write

	// The worker's own.
	session    *electrum.Session
	greeted    bool               // as far as the roster knows
	unnotified []shortid.ScriptID // have changed, and come before any request
}

func (s *Server) newConn(socket net.Conn, client *limits.Client) *conn {
	c := &conn{Client: client, server: s, since: time.Now(), readEnded: make(chan error, 1)}
	c.socket.Conn = socket
	c.socket.client = client
	c.socket.setWriteTimeout(s.config.Load().WriteTimeout)
	c.stream = &c.socket
	c.changed.L = &c.mu
	client.BeforePause(c.beforePause)
	return c
}

// serve runs the connection from its handshake to its end.
func (c *conn) serve(l Listener) {
	if err := c.open(l); err != nil {
		c.server.log.Debug("handshake failed", "client", c.socket.RemoteAddr(), "reason", err)
		return
	}
	c.session = c.server.service.NewSession(c)
	c.transport = l.transport()
	c.server.roster.set(c, electrum.Greeting{})
	c.server.log.Debug("a client has connected", "id", c.ID(), "client", c.IP(), "over", c.transport,
		"trusted", c.Trusted())

	// A client that has only stopped sending still gets its replies.
	err := c.read()
	if !errors.Is(err, io.EOF) {
		c.Drop()
	}
	c.awaitWorker()
	c.socket.setWriteTimeout(goodbyeTimeout)
	_ = c.stream.Close() // says goodbye in TLS and WebSocket, which clients wait for
	c.session.Close()
	c.server.hub.leave(c)
	c.server.roster.remove(c)
	c.server.log.Debug("a client has gone", "id", c.ID(), "after", time.Since(c.since).Round(time.Second), "reason", err)
}

// open charges for the connection, and for any handshake while that lasts.
func (c *conn) open(l Listener) error {
	var extra size.Bytes
	if l.TLS != nil || l.WebSocket {
		extra = handshakeCost
	}
	if !c.Keep(connCost + extra) {
		c.Warn("refusing clients: memory for them is used up; raise memory")
		return size.ErrShort
	}
	if extra == 0 {
		return nil
	}
	defer c.Forget(extra)
	c.BeginRead()
	defer c.EndRead()
	// A TLS handshake needs a large stack, which this goroutine would keep while it idles.
	handshake := make(chan error)
	go func() { handshake <- c.handshake(l) }()
	return <-handshake
}

// awaitWorker returns when the worker has retired, and lets no other start.
func (c *conn) awaitWorker() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	stop := c.probe()
	defer stop()
	for c.working {
		c.changed.Wait()
	}
}

// handshake wraps the stream in the listener's TLS and WebSocket.
func (c *conn) handshake(l Listener) error {
	if err := c.socket.SetReadDeadline(time.Now().Add(c.server.config.Load().HandshakeTimeout)); err != nil {
		return err
	}
	if l.TLS != nil {
		secure := tls.Server(&c.socket, l.TLS)
		c.socket.readLimit = maxHandshake
		err := secure.Handshake()
		c.socket.readLimit = 0
		if err != nil {
			if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
				c.wrongPort("a client sent plain text to a TLS port; turn on TLS in the wallet, or use the plain port")
			}
			return err
		}
		c.stream = secure
		c.encrypted = true
	}
	if l.WebSocket {
		allowed := c.server.config.Load().Origins
		ws, origin, err := upgrade(c.stream, allowed)
		if errors.Is(err, errOtherSite) {
			c.Warn("refusing a web page on a WebSocket port, since its site is not in http.allowed_origins")
			return err
		}
		if err != nil {
			c.wrongPort("a client of a WebSocket port did not ask for a WebSocket; wallets use listen.tcp or listen.tls")
			return err
		}
		c.stream = ws
		c.anySite = origin != "" && !allowed.Names(origin)
	}
	return nil
}

func (c *conn) wrongPort(message string) { c.Warn(message, "port", c.socket.LocalAddr()) }

// Private implements electrum.Conn.
func (c *conn) Private() bool { return c.encrypted || c.IP().IsLoopback() }

// Caller implements electrum.Conn.
func (c *conn) Caller() caller.Caller {
	who := c.Client.Caller()
	who.Trusted = who.Trusted && !c.anySite
	return who
}
