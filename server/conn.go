package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"electrod/electrum"
	"electrod/internal/shortid"
	"electrod/internal/size"
)

// connCost is an idle connection's goroutine, buffers and TLS state.
const connCost = 16 * size.KiB

// conn is one client. Its goroutine reads; a second one, the worker, exists only
// while there is something to answer or notify.
type conn struct {
	server  *Server
	peer    *peer
	account *account
	ctx     context.Context
	drop    context.CancelFunc
	socket  net.Conn           // for deadlines
	stream  io.ReadWriteCloser // lines, inside any TLS and WebSocket

	mu       sync.Mutex
	changed  sync.Cond // the queue has shrunk, or the worker has retired
	queue    []*request
	queued   size.Bytes
	dirty    map[shortid.ScriptID]struct{}
	tipDirty bool
	working  bool
	closed   bool

	writeMu sync.Mutex
	unsent  []byte // whole lines, held back to share a write

	// The worker's own.
	session *electrum.Session
	held    size.Bytes // for the output being built
	pace    pace
}

func (s *Server) newConn(ctx context.Context, socket net.Conn, p *peer) *conn {
	c := &conn{server: s, peer: p, socket: socket, stream: socket}
	c.ctx, c.drop = context.WithCancel(ctx)
	c.changed.L = &c.mu
	c.session = s.service.NewSession(c)
	c.account = s.ledger.open(p.trusted, func() {
		s.notices.warn("memory for clients is short; dropping one that is stalled or holds too much", "client", socket.RemoteAddr())
		c.drop()
	})
	return c
}

func (c *conn) serve(l Listener) {
	context.AfterFunc(c.ctx, func() { _ = c.socket.Close() })
	defer c.account.close()
	defer c.drop()
	if !c.account.take(connCost) {
		c.server.notices.warn("refusing clients: memory for them is used up; raise memory")
		return
	}
	// A TLS handshake needs a large stack, which this goroutine would keep while it idles.
	handshake := make(chan error)
	go func() { handshake <- c.handshake(l) }()
	if err := <-handshake; err != nil {
		c.server.log.Debug("handshake failed", "client", c.socket.RemoteAddr(), "reason", err)
		return
	}
	c.account.name.Store(new(""))
	// A client that has only stopped sending still gets its replies.
	err := c.read()
	if !errors.Is(err, io.EOF) {
		c.drop()
	}
	c.mu.Lock()
	for c.closed = true; c.working; {
		c.changed.Wait()
	}
	c.mu.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_ = c.stream.Close() // says goodbye in TLS and WebSocket, which clients wait for
	c.session.Close()
	c.unwatchTip()
}

func (c *conn) handshake(l Listener) error {
	if err := c.socket.SetDeadline(time.Now().Add(c.server.limits.Handshake)); err != nil {
		return err
	}
	if l.TLS != nil {
		secure := tls.Server(c.socket, l.TLS)
		if err := secure.Handshake(); err != nil {
			if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
				c.wrongPort("a client sent plain text to a TLS port; turn on TLS in the wallet, or use the plain port")
			}
			return err
		}
		c.stream = secure
	}
	if l.WebSocket {
		ws, err := upgrade(c.stream)
		if err != nil {
			c.wrongPort("a client of a WebSocket port did not ask for a WebSocket; wallets use listen.tcp or listen.tls")
			return err
		}
		c.stream = ws
	}
	return c.socket.SetDeadline(time.Time{})
}

func (c *conn) wrongPort(message string) {
	c.server.notices.warn(message, "port", c.socket.LocalAddr(), "client", c.socket.RemoteAddr())
}
