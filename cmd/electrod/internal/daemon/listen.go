package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus/collectors"

	"electrod/cmd/electrod/internal/config"
	"electrod/server"
	"electrod/server/limits"
	"electrod/server/web"
)

// port is one key of [listen], and what answers there.
type port struct {
	name      string
	listeners []config.Listener
	serve     func(context.Context, net.Listener, config.Listener)
}

// listen binds every port before it serves any, so that a busy one is the only thing said.
func (d *Daemon) listen(ctx context.Context, tasks *sync.WaitGroup, services *services) error {
	d.server = server.New(services.electrum, d.limiter, serverConfig(d.config()), d.log)
	d.web = web.NewServer(d.webConfig(d.config(), services))
	d.metrics.MustRegister(
		statusMetrics(d.reporter().status),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewGoCollector(),
	)

	var servers []func()
	var bound []any
	for _, p := range d.ports() {
		var addresses []string
		for _, l := range p.listeners {
			socket, err := p.bind(ctx, l)
			if err != nil {
				return err
			}
			servers = append(servers, func() { p.serve(ctx, socket, l) })
			addresses = append(addresses, socket.Addr().String())
		}
		if addresses != nil {
			bound = append(bound, p.name, strings.Join(addresses, ","))
		}
	}
	for _, serve := range servers {
		tasks.Go(serve)
	}
	d.log.Info("listening", bound...)
	return nil
}

func (d *Daemon) ports() []port {
	listen := &d.config().Listen
	serveElectrum := func(tls *tls.Config, webSocket bool) func(context.Context, net.Listener, config.Listener) {
		return func(ctx context.Context, socket net.Listener, l config.Listener) {
			mayTrust := func() bool { return d.config().MayTrust(l) }
			d.server.Serve(ctx, server.Listener{Listener: socket, TLS: tls, WebSocket: webSocket, MayTrust: mayTrust})
		}
	}
	serveHTTP := func(ctx context.Context, socket net.Listener, l config.Listener) {
		guarded := d.limiter.Guard(ctx, socket, max(4, d.plan.webDescriptors/len(listen.HTTP)), !l.Untrusted)
		if err := d.web.Serve(ctx, guarded); err != nil {
			d.log.Error("the HTTP listener has failed", "reason", err)
		}
	}
	return []port{
		{"tcp", listen.TCP, serveElectrum(nil, false)},
		{"tls", listen.TLS, serveElectrum(d.certificate.Config(), false)},
		{"ws", listen.WS, serveElectrum(nil, true)},
		{"wss", listen.WSS, serveElectrum(d.certificate.Config(), true)},
		{"http", listen.HTTP, serveHTTP},
	}
}

// bind opens one of the port's addresses until ctx ends.
func (p port) bind(ctx context.Context, l config.Listener) (net.Listener, error) {
	if l.Network == "unix" {
		removeDeadSocket(l.Address)
	}
	socket, err := net.Listen(l.Network, l.Address)
	if errors.Is(err, syscall.EADDRINUSE) {
		const busy = "%s is already in use; stop the program that listens there, or change listen.%s"
		return nil, fmt.Errorf(busy, l.Address, p.name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; change listen.%s", err, p.name)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	if l.Network == "unix" { // as open as loopback is; its directory decides who gets to it
		return socket, os.Chmod(l.Address, 0o666)
	}
	return socket, nil
}

// removeDeadSocket clears what a kill has left, and no other kind of file.
func removeDeadSocket(path string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != os.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

func (d *Daemon) limitsConfig(c *config.Config) limits.Config {
	l := &c.Limits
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

func serverConfig(c *config.Config) server.Config {
	l := &c.Limits
	return server.Config{
		MaxLine:          l.MaxLine,
		Proxies:          l.Proxies,
		Origins:          c.HTTP.AllowedOrigins,
		HandshakeTimeout: l.HandshakeTimeout,
		IdleTimeout:      l.IdleTimeout,
		WriteTimeout:     l.WriteTimeout,
	}
}
