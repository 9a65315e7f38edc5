// Package server carries Electrum sessions over TCP, TLS and WebSocket.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"electrod/electrum"
	"electrod/internal/origins"
	"electrod/internal/size"
	"electrod/server/limits"
)

// acceptRetry is the pause after a failed accept, as when descriptors have run out.
const acceptRetry = 100 * time.Millisecond

// Config holds what applies to each connection, trusted or not.
type Config struct {
	MaxLine size.Bytes
	Proxies []netip.Prefix // whose connections start with a PROXY header
	Origins origins.List   // whose pages may use a WebSocket port

	HandshakeTimeout, IdleTimeout, WriteTimeout time.Duration
}

// Listener is a port and what is spoken on it.
type Listener struct {
	net.Listener
	TLS       *tls.Config // nil for plain text
	WebSocket bool
	// MayTrust says whether the address of a new client counts. If it is nil, all are strangers.
	MayTrust func() bool
}

func (l Listener) transport() string {
	switch {
	case l.WebSocket && l.TLS != nil:
		return "wss"
	case l.WebSocket:
		return "ws"
	case l.TLS != nil:
		return "tls"
	}
	return "tcp"
}

// Server serves any number of listeners.
type Server struct {
	service *electrum.Service
	limiter *limits.Limiter
	config  atomic.Pointer[Config]
	log     *slog.Logger

	hub     *hub
	roster  roster
	workers workerPool
}

// New makes a Server, and has it told of every new view.
func New(service *electrum.Service, limiter *limits.Limiter, config Config, log *slog.Logger) *Server {
	s := &Server{service: service, limiter: limiter, log: log, workers: make(workerPool)}
	s.Apply(config)
	s.hub = newHub()
	service.OnChange(s.hub.changed)
	return s
}

// Apply changes the settings. A client that is connected keeps its MaxLine and WriteTimeout.
func (s *Server) Apply(config Config) { s.config.Store(&config) }

// Serve accepts clients until ctx ends, and returns once all are gone. It closes l.
func (s *Server) Serve(ctx context.Context, l Listener) {
	var clients sync.WaitGroup
	defer clients.Wait()
	stop := context.AfterFunc(ctx, func() { _ = l.Close() })
	defer stop()
	for {
		socket, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.limiter.Warn("cannot accept clients for now", "reason", err)
			time.Sleep(acceptRetry)
		case limits.Within(s.config.Load().Proxies, limits.AddrPortOf(socket.RemoteAddr()).Addr()):
			clients.Go(func() { s.startProxied(ctx, socket, l, &clients) })
		default:
			// A direct client is counted before the next is accepted, so a flood holds no descriptors.
			s.start(ctx, socket, l, &clients)
		}
	}
}

// start serves a socket, if the quotas allow it.
func (s *Server) start(ctx context.Context, socket net.Conn, l Listener, clients *sync.WaitGroup) {
	client := s.limiter.Admit(ctx, socket, l.MayTrust != nil && l.MayTrust())
	if client == nil {
		return
	}
	clients.Go(func() {
		defer client.Leave()
		s.newConn(socket, client).serve(l)
	})
}
