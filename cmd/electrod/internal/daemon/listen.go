package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/net/netutil"

	"electrod/server"
	"electrod/server/web"
)

// listen binds every port before it serves any, so that a busy one is the only thing said.
func (d *Daemon) listen(ctx context.Context, tasks *sync.WaitGroup, services *services) error {
	c, keeper, service := d.config, d.certificate, services.electrum
	srv := server.New(service, d.serverLimits(), d.log)
	d.server = srv
	d.metrics.MustRegister(statusMetrics(d.status), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	wallet := func(l server.Listener) func(net.Listener) {
		return func(socket net.Listener) {
			l.Listener = socket
			srv.Serve(ctx, l)
		}
	}
	ports := []struct {
		name, address string
		serve         func(net.Listener)
		socket        net.Listener
	}{
		{name: "tcp", address: c.Listen.TCP, serve: wallet(server.Listener{})},
		{name: "tls", address: c.Listen.TLS, serve: wallet(server.Listener{TLS: keeper.Config()})},
		{name: "ws", address: c.Listen.WS, serve: wallet(server.Listener{WebSocket: true})},
		{name: "wss", address: c.Listen.WSS, serve: wallet(server.Listener{TLS: keeper.Config(), WebSocket: true})},
		{name: "http", address: c.Listen.HTTP, serve: func(socket net.Listener) {
			if err := web.Serve(ctx, srv.Guard(ctx, netutil.LimitListener(socket, d.plan.webDescriptors)), d.webConfig(services)); err != nil {
				d.log.Error("the HTTP listener has failed", "reason", err)
			}
		}},
	}
	var bound []any
	for i, port := range ports {
		if port.address == "" {
			continue
		}
		socket, err := net.Listen("tcp", port.address)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("%s is already in use; stop the program that listens there, or change listen.%s", port.address, port.name)
		} else if err != nil {
			return fmt.Errorf("%w; change listen.%s", err, port.name)
		}
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		ports[i].socket, bound = socket, append(bound, port.name, socket.Addr().String())
	}
	for _, port := range ports {
		if port.socket != nil {
			tasks.Go(func() { port.serve(port.socket) })
		}
	}
	d.log.Info("listening", bound...)
	return nil
}

func (d *Daemon) serverLimits() server.Limits {
	l := &d.config.Limits
	return server.Limits{
		Line: l.MaxLine, Memory: d.plan.clients, Descriptors: d.plan.clientDescriptors,
		Connections: l.MaxConnections, ConnectionsPerAddress: l.MaxConnectionsPerAddress,
		WorkShare: l.WorkShare, WorkBurst: l.WorkBurst, Trusted: l.Trusted, Proxies: l.Proxies,
		Handshake: l.HandshakeTimeout, Idle: l.IdleTimeout, Write: l.WriteTimeout,
	}
}
