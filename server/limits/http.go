package limits

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"electrod/internal/wait"
)

const (
	// newcomerPatience is how long a connection has to make its request before it can lose its place.
	newcomerPatience = 100 * time.Millisecond
	// halfClosePatience is how long work goes on once a client has stopped sending. HTTP gives no way to
	// tell whether it has gone, or still reads.
	halfClosePatience = time.Second
)

// Measure refuses a request with these.
var (
	ErrBusy      = errors.New("too many requests are in progress; try again later")
	ErrOverQuota = errors.New("too many connections; try again later")
)

// Guard gives an HTTP listener places of its own for so many connections. Measured requests can hold three
// quarters of them, and the rest go to the newest, so a health check always gets one.
func (l *Limiter) Guard(ctx context.Context, listener net.Listener, places int, mayTrust bool) net.Listener {
	return &guardedListener{
		Listener: listener, limiter: l, ctx: ctx, places: places, mayTrust: mayTrust, conns: map[*guardedConn]struct{}{},
	}
}

type guardedListener struct {
	net.Listener
	limiter  *Limiter
	ctx      context.Context
	places   int
	mayTrust bool

	mu       sync.Mutex
	conns    map[*guardedConn]struct{}
	measured int // how many of them are in Measure
}

type guardedConn struct {
	net.Conn
	listener *guardedListener

	// Guarded by listener.mu.
	client   *Client // from the first measured request on
	measured bool
	usedAt   time.Time
}

func (l *guardedListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	g := &guardedConn{Conn: socket, listener: l}
	for !l.place(g) {
		if err := wait.Sleep(l.ctx, newcomerPatience/10); err != nil {
			return nil, errors.Join(err, socket.Close())
		}
	}
	return g, nil
}

// place takes, if it must, the place of the connection that was used longest ago.
func (l *guardedListener) place(g *guardedConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) >= l.places {
		oldest := l.oldestLocked()
		if time.Since(oldest.usedAt) < newcomerPatience {
			return false
		}
		_ = oldest.closeLocked()
	}
	g.usedAt = time.Now()
	l.conns[g] = struct{}{}
	return true
}

func (l *guardedListener) oldestLocked() (oldest *guardedConn) {
	for g := range l.conns {
		if !g.measured && (oldest == nil || g.usedAt.Before(oldest.usedAt)) {
			oldest = g
		}
	}
	return oldest
}

// Close may be called twice, as an http.Server does.
func (g *guardedConn) Close() error {
	g.listener.mu.Lock()
	defer g.listener.mu.Unlock()
	return g.closeLocked()
}

func (g *guardedConn) closeLocked() error {
	delete(g.listener.conns, g)
	if g.client != nil {
		g.client.Leave()
		g.client = nil
	}
	return g.Conn.Close()
}

// begin admits the connection as a Client, unless it is that one already. A proxy's may carry several.
func (g *guardedConn) begin(remote Remote) (*Client, error) {
	l := g.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.conns[g]; !open {
		return nil, net.ErrClosed
	}
	if l.measured >= l.places*3/4 {
		return nil, ErrBusy
	}
	if g.client != nil && g.client.remote != remote {
		g.client.spareSocket()
		g.client.Leave()
		g.client = nil
	}
	if g.client == nil {
		g.client = l.limiter.admit(l.ctx, g.Conn, remote)
	}
	if g.client == nil {
		return nil, ErrOverQuota
	}
	l.measured++
	g.measured = true
	return g.client, nil
}

func (g *guardedConn) end() {
	l := g.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	l.measured--
	g.measured = false
	g.usedAt = time.Now()
}

type connKey struct{}

// WithConn is the ConnContext of an http.Server whose listener comes from Guard.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// RemoteOfRequest describes the other end of a request's connection, given the request's context.
func RemoteOfRequest(ctx context.Context) Remote {
	g := ctx.Value(connKey{}).(*guardedConn)
	return RemoteOf(g, g.listener.mayTrust)
}

// Measure runs one request under the quotas, given the request's context. The work should use the Client's
// context instead. The work's result is what send then writes, which does not count as work.
func Measure(ctx context.Context, remote Remote, work func(*Client) (send func())) error {
	g := ctx.Value(connKey{}).(*guardedConn)
	client, err := g.begin(remote)
	if err != nil {
		return err
	}
	defer g.end()
	client.BeginWork()
	defer client.EndWork()
	send := client.workWhileWanted(ctx, work)
	send()
	return nil
}

func (c *Client) workWhileWanted(request context.Context, work func(*Client) (send func())) (send func()) {
	working, finished := context.WithCancel(c.ctx)
	defer finished()
	stop := context.AfterFunc(request, func() {
		if wait.Sleep(working, halfClosePatience) == nil {
			c.Drop()
		}
	})
	defer stop()
	c.StartClock()
	defer c.StopClock()
	return work(c)
}
