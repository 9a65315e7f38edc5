package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/net/netutil"

	"electrod/cmd/electrod/internal/config"
	"electrod/electrum"
	"electrod/internal/wait"
	"electrod/server"
	"electrod/server/certs"
	"electrod/server/web"
	"electrod/server/web/esplora"
	"electrod/sync/backend"
)

// Serve indexes, follows the node and answers wallets until ctx ends. The ports
// are open from the start, so that a wallet is told what electrod is waiting for.
func (d *Daemon) Serve(signalled context.Context) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	defer context.AfterFunc(signalled, func() {
		defer stop()
		if drain := d.config.Listen.Drain; drain > 0 && d.ready() == nil {
			d.draining.Store(true)
			d.log.Info("draining before stopping", "for", drain)
			_ = wait.Sleep(ctx, drain)
		}
	})()
	err := d.run(ctx, d.serve)
	if errors.Is(err, context.Canceled) {
		d.log.Info("stopped")
		return nil
	}
	return err
}

func (d *Daemon) serve(ctx context.Context, tasks *sync.WaitGroup) error {
	// A second electrod is told of the directory, not of the ports that it would also find busy.
	if err := d.lockIfPresent(); err != nil {
		return err
	}
	c := d.config
	certFile, keyFile := certificateFiles(c)
	keeper, usesTLS, selfSigned := d.certificate, d.usesTLS(), c.TLS.CertFile == ""
	if usesTLS && !selfSigned {
		if err := keeper.Load(); err != nil {
			return err
		}
	}
	wallets := backend.New(d.node, d.txs)
	if err := d.listen(ctx, tasks, wallets); err != nil {
		return err
	}
	tasks.Go(func() { d.watchdog.run(ctx, d.vitals, d.log) })
	tasks.Go(func() { d.notifySystemd(ctx) })

	if err := d.open(ctx); err != nil {
		return err
	}
	d.metrics.MustRegister(filterMetrics{d.store})
	if usesTLS && selfSigned {
		if err := d.despiteFullDisk(ctx, func(context.Context) error { return certs.EnsureSelfSigned(certFile, keyFile) }); err != nil {
			return err
		}
		if err := keeper.Load(); err != nil {
			return err
		}
		d.log.Info("using a self-signed TLS certificate", "file", certFile, "sha256", keeper.Fingerprint())
	}
	follower, err := d.firstSync(ctx)
	if err != nil {
		return err
	}
	d.follower.Store(follower)
	wallets.Attach(follower, d.scratch)
	tasks.Go(func() { _, _ = wallets.RelayFees(ctx) }) // to have an answer should the node go away
	tasks.Go(func() { d.store.RunFilters(ctx, d.log) })
	tasks.Go(func() { d.serveCheckpoints(ctx) })
	tasks.Go(func() { d.keepFolding(ctx) })
	tasks.Go(func() { d.node.Watch(ctx, c.Node.ZMQ, d.log, follower.Deliver) })
	return d.despiteFullDisk(ctx, follower.Run)
}

// listen binds every port before it serves any, so that a busy one is the only thing said.
func (d *Daemon) listen(ctx context.Context, tasks *sync.WaitGroup, wallets *backend.Backend) error {
	c, keeper, service := d.config, d.certificate, d.newService(wallets)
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
			if err := web.Serve(ctx, srv.Guard(ctx, netutil.LimitListener(socket, d.plan.webDescriptors)), d.webConfig(service, wallets)); err != nil {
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

func (d *Daemon) newService(wallets *backend.Backend) *electrum.Service {
	c := d.config
	return electrum.NewService(electrum.Config{
		Network: c.Network, Version: d.version, Banner: c.Banner, Feed: &d.feed, Backend: wallets, Progress: &d.progress,
		Limits: electrum.Limits{Batch: c.Limits.MaxBatch, Reply: c.Limits.MaxReply, Subscriptions: c.Limits.MaxSubscriptions},
		Cache:  d.plan.answerCache, Log: d.log,
	})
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

func (d *Daemon) usesTLS() bool { return d.config.Listen.TLS != "" || d.config.Listen.WSS != "" }

// certificateFiles are the configured ones, or where the self-signed pair is kept.
func certificateFiles(c *config.Config) (certFile, keyFile string) {
	dir := filepath.Join(c.DataDir, "tls")
	return cmp.Or(c.TLS.CertFile, filepath.Join(dir, "cert.pem")), cmp.Or(c.TLS.KeyFile, filepath.Join(dir, "key.pem"))
}

func (d *Daemon) webConfig(service *electrum.Service, wallets *backend.Backend) web.Config {
	c := d.config
	own, _, _ := net.SplitHostPort(c.Listen.HTTP)
	return web.Config{
		Ready: d.ready, Status: d.status, Metrics: d.metrics, Log: d.log,
		API:       &esplora.API{Service: service, Blocks: wallets, MaxBody: c.Limits.MaxLine},
		Access:    web.Access{Hosts: append([]string{own}, c.HTTP.AllowedHosts...), Password: c.HTTP.Password},
		Handshake: c.Limits.HandshakeTimeout, Idle: c.Limits.IdleTimeout, Write: c.Limits.WriteTimeout,
	}
}
