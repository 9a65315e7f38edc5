package server

import (
	"context"
	"net"
	"sync"
	"time"

	"electrod/server/limits"
)

type guardedListener struct {
	net.Listener
	server *Server
	ctx    context.Context
}

type guardedConn struct {
	net.Conn
	conn  *conn
	leave func()
}

// Guard makes l's connections count against the same quotas and memory as Electrum's.
func (s *Server) Guard(ctx context.Context, l net.Listener) net.Listener {
	return &guardedListener{l, s, ctx}
}

func (l *guardedListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if peer := l.server.admit(socket); peer != nil {
			c := l.server.newConn(l.ctx, socket, peer)
			context.AfterFunc(c.ctx, func() { _ = socket.Close() })
			return &guardedConn{socket, c, sync.OnceFunc(func() {
				c.drop()
				c.account.close()
				l.server.peers.leave(peer)
			})}, nil
		}
	}
}

func (g *guardedConn) Close() error {
	defer g.leave()
	return g.Conn.Close()
}

// Measure runs one request of a connection from Guard. Its result is what send
// then writes, which counts as waiting for the client and not as work.
func (g *guardedConn) Measure(work func(limits.Meter) (send func())) {
	c := g.conn
	defer func() {
		c.account.writing.Store(0)
		c.account.give(c.held)
		c.held = 0
	}()
	send := func() func() {
		c.startClock()
		defer c.stopClock()
		return work(c)
	}()
	c.account.writing.Store(time.Now().UnixNano())
	send()
}

// Clients counts the Electrum connections, and how many gave each name.
func (s *Server) Clients() (count int, names map[string]int) {
	const mostNames = 20
	names = map[string]int{}
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	for a := range s.ledger.accounts {
		name := a.name.Load()
		if name == nil {
			continue
		}
		if count++; *name != "" && (names[*name] > 0 || len(names) < mostNames) {
			names[*name]++
		}
	}
	return count, names
}
