// Package server carries Electrum sessions over TCP, TLS and WebSocket, and
// keeps any one client from taking more than its share.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"electrod/electrum"
	"electrod/internal/size"
)

// Limits bound connections. Trusted networks are exempt from the quotas, never from the bounds on memory.
type Limits struct {
	Line        size.Bytes
	Memory      size.Bytes // for all connections' buffers and subscriptions together
	Descriptors int        // that connections may take without starving the index

	Connections           int     // quota
	ConnectionsPerAddress int     // quota
	WorkShare             float64 // quota: seconds of work an address earns each second
	WorkBurst             time.Duration
	Trusted, Proxies      []netip.Prefix

	Handshake, Idle, Write time.Duration
}

// Listener is a port and what is spoken on it.
type Listener struct {
	net.Listener
	TLS       *tls.Config // nil for plain text
	WebSocket bool
}

// Server serves any number of listeners.
type Server struct {
	service *electrum.Service
	limits  Limits
	log     *slog.Logger
	notices notices

	hub     hub
	peers   peers
	ledger  ledger
	workers crew
	// cores is what long-running sessions take turns on. Short requests bypass it.
	cores *semaphore.Weighted
}

// New makes a Server, and has it told of every new view.
func New(service *electrum.Service, limits Limits, log *slog.Logger) *Server {
	s := &Server{service: service, limits: limits, log: log, workers: make(crew), cores: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
	s.notices.log, s.peers.limits, s.ledger.capacity = log, &s.limits, limits.Memory
	service.OnChange(s.hub.changed)
	return s
}

// Serve accepts clients until ctx ends, and returns once all are gone. It closes l.
func (s *Server) Serve(ctx context.Context, l Listener) {
	var clients sync.WaitGroup
	defer clients.Wait()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.notices.warn("cannot accept clients for now", "reason", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		// A direct client is counted before the next is accepted, so a flood holds no descriptors.
		if !within(s.limits.Proxies, addressOf(socket.RemoteAddr())) {
			s.start(ctx, socket, l, &clients)
			continue
		}
		clients.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
			if client := s.behindProxy(socket); client != nil {
				s.start(ctx, client, l, &clients)
			}
		})
	}
}

func (s *Server) start(ctx context.Context, socket net.Conn, l Listener, clients *sync.WaitGroup) {
	if peer := s.admit(socket); peer != nil {
		clients.Go(func() {
			defer s.peers.leave(peer)
			s.newConn(ctx, socket, peer).serve(l)
		})
	}
}

// admit closes a socket that is over a quota, and returns nil.
func (s *Server) admit(socket net.Conn) *peer {
	peer, refusal := s.peers.admit(socket.RemoteAddr(), time.Now())
	if peer == nil {
		s.notices.warn(refusal, "client", socket.RemoteAddr())
		_ = socket.Close()
	}
	return peer
}

// notices logs what clients can cause at will, each kind at most once a minute.
type notices struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

func (n *notices) warn(message string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.last == nil {
		n.last = map[string]time.Time{}
	}
	if time.Since(n.last[message]) >= time.Minute {
		n.last[message] = time.Now()
		n.log.Warn(message, args...)
	}
}
