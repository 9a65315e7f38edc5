package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus/collectors"

	"electrod/server"
	"electrod/server/limits"
	"electrod/server/web"
)

// port is one key of [listen], and what answers there.
type port struct {
	name    string
	address string // "" if the port is off
	serve   func(net.Listener)
}

// listen binds every port before it serves any, so that a busy one is the only thing said.
func (d *Daemon) listen(ctx context.Context, tasks *sync.WaitGroup, services *services) error {
	limiter := limits.New(d.limitsConfig(), d.log)
	d.server = server.New(services.electrum, limiter, d.serverConfig(), d.log)
	d.metrics.MustRegister(
		statusMetrics(d.status),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewGoCollector(),
	)

	var servers []func()
	var bound []any
	for _, p := range d.ports(ctx, limiter, services) {
		if p.address == "" {
			continue
		}
		socket, err := p.bind(ctx)
		if err != nil {
			return err
		}
		servers = append(servers, func() { p.serve(socket) })
		bound = append(bound, p.name, socket.Addr().String())
	}
	for _, serve := range servers {
		tasks.Go(serve)
	}
	d.log.Info("listening", bound...)
	return nil
}

func (d *Daemon) ports(ctx context.Context, limiter *limits.Limiter, services *services) []port {
	serveElectrum := func(l server.Listener) func(net.Listener) {
		return func(socket net.Listener) {
			l.Listener = socket
			d.server.Serve(ctx, l)
		}
	}
	serveHTTP := func(socket net.Listener) {
		guarded := limiter.Guard(ctx, socket, d.plan.webDescriptors)
		if err := web.Serve(ctx, guarded, d.webConfig(services)); err != nil {
			d.log.Error("the HTTP listener has failed", "reason", err)
		}
	}
	listen := &d.config.Listen
	return []port{
		{"tcp", listen.TCP, serveElectrum(server.Listener{})},
		{"tls", listen.TLS, serveElectrum(server.Listener{TLS: d.certificate.Config()})},
		{"ws", listen.WS, serveElectrum(server.Listener{WebSocket: true})},
		{"wss", listen.WSS, serveElectrum(server.Listener{TLS: d.certificate.Config(), WebSocket: true})},
		{"http", listen.HTTP, serveHTTP},
	}
}

// bind opens the port until ctx ends.
func (p port) bind(ctx context.Context) (net.Listener, error) {
	socket, err := net.Listen("tcp", p.address)
	if errors.Is(err, syscall.EADDRINUSE) {
		const busy = "%s is already in use; stop the program that listens there, or change listen.%s"
		return nil, fmt.Errorf(busy, p.address, p.name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; change listen.%s", err, p.name)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return socket, nil
}

func (d *Daemon) limitsConfig() limits.Config {
	l := &d.config.Limits
	return limits.Config{
		Memory:                d.plan.clients,
		Descriptors:           d.plan.clientDescriptors,
		Trusted:               l.Trusted,
		Connections:           l.MaxConnections,
		ConnectionsPerAddress: l.MaxConnectionsPerAddress,
		WorkShare:             l.WorkShare,
		WorkBurst:             l.WorkBurst,
	}
}

func (d *Daemon) serverConfig() server.Config {
	l := &d.config.Limits
	return server.Config{
		MaxLine:          l.MaxLine,
		Proxies:          l.Proxies,
		HandshakeTimeout: l.HandshakeTimeout,
		IdleTimeout:      l.IdleTimeout,
		WriteTimeout:     l.WriteTimeout,
	}
}
