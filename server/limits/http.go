package limits

import (
	"context"
	"net"
	"sync"
)

// Guard admits each of a listener's connections as a Client, for a server that does its own accepting.
func (l *Limiter) Guard(ctx context.Context, listener net.Listener) net.Listener {
	return &guardedListener{Listener: listener, limiter: l, ctx: ctx}
}

type guardedListener struct {
	net.Listener
	limiter *Limiter
	ctx     context.Context
}

func (l *guardedListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		client := l.limiter.Admit(l.ctx, socket)
		if client != nil {
			return &guardedConn{Conn: socket, client: client}, nil
		}
	}
}

type guardedConn struct {
	net.Conn
	client *Client
	left   sync.Once // an http.Server may close a connection twice
}

func (g *guardedConn) Close() error {
	defer g.left.Do(g.client.Leave)
	return g.Conn.Close()
}

type connKey struct{}

// WithConn is the ConnContext of an http.Server whose listener comes from Guard.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// Measure runs one request of the connection in ctx. Its result is what send
// then writes, which counts as waiting for the client and not as work.
func Measure(ctx context.Context, work func(Meter) (send func())) {
	client := ctx.Value(connKey{}).(*guardedConn).client
	defer client.ReleaseOutput()
	send := client.onTheClock(work)
	client.BeginWrite()
	defer client.EndWrite()
	send()
}

func (c *Client) onTheClock(work func(Meter) (send func())) (send func()) {
	c.StartClock()
	defer c.StopClock()
	return work(c)
}
