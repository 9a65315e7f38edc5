// Package limits keeps any one client, of any protocol, from taking more than its share
// of connections, memory and work. A Limiter admits each connection as a Client.
package limits

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"electrod/internal/size"
)

// Config holds the bounds, which apply to everyone, and the quotas, which spare trusted networks.
type Config struct {
	Memory      size.Bytes // for all connections' buffers and subscriptions together
	Descriptors int        // that connections may take without starving the index

	Trusted               []netip.Prefix
	Connections           int
	ConnectionsPerAddress int
	WorkShare             float64       // seconds of work that an address earns each second
	WorkBurst             time.Duration // the most work that an address can save up
}

// Limiter is shared by every listener. It is safe for concurrent use.
type Limiter struct {
	quotas   *quotas
	memory   *memoryBudget
	registry registry
	// cores is what long-running clients take turns on. Short requests bypass it.
	cores *semaphore.Weighted
	// disk is what they take turns on instead while their work is mostly waiting for reads.
	disk *semaphore.Weighted

	log      *slog.Logger
	warnMu   sync.Mutex
	warnedAt map[string]time.Time
}

// New makes a Limiter with no clients.
func New(config Config, log *slog.Logger) *Limiter {
	return &Limiter{
		quotas:   newQuotas(config),
		memory:   newMemoryBudget(config.Memory),
		cores:    semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))),
		disk:     semaphore.NewWeighted(diskPlaces),
		log:      log,
		warnedAt: map[string]time.Time{},
	}
}

// Apply changes the quotas, and not Memory. Clients that are connected stay, and stay trusted or not.
func (l *Limiter) Apply(config Config) { l.quotas.apply(config) }

// Admit counts a new connection until its Client leaves. The socket is closed when
// the client is dropped or ctx ends. Over a quota, Admit closes it at once and returns nil.
func (l *Limiter) Admit(ctx context.Context, socket net.Conn, mayTrust bool) *Client {
	client := l.admit(ctx, socket, RemoteOf(socket, mayTrust))
	if client == nil {
		_ = socket.Close()
	}
	return client
}

func (l *Limiter) admit(ctx context.Context, socket net.Conn, remote Remote) *Client {
	addr, err := l.quotas.admit(remote.Addr.Addr(), remote.MayTrust, time.Now())
	if err != nil {
		l.Warn(err.Error(), "client", remote.Addr)
		return nil
	}
	c := &Client{limiter: l, addr: addr, remote: remote, beforePause: func() {}}
	c.ctx, c.drop = context.WithCancel(ctx)
	c.spareSocket = context.AfterFunc(c.ctx, func() { _ = socket.Close() })
	c.account = l.memory.open(addr.trusted, c.evict)
	if !l.registry.enter(c) {
		l.Warn("refusing a client that is banned", "client", remote.Addr)
		c.Leave()
		return nil
	}
	return c
}

// Warn logs what clients can cause at will, each message at most once a minute.
func (l *Limiter) Warn(message string, args ...any) {
	l.warnMu.Lock()
	defer l.warnMu.Unlock()
	if time.Since(l.warnedAt[message]) < time.Minute {
		return
	}
	l.warnedAt[message] = time.Now()
	l.log.Warn(message, args...)
}
