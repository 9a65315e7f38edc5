package daemon

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/wait"
	"electrod/server/certs"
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
	services := d.newServices()
	if err := d.listen(ctx, tasks, services); err != nil {
		return err
	}
	tasks.Go(func() { d.watchdog.run(ctx, d.vitals, d.log) })
	tasks.Go(func() { d.notifySystemd(ctx) })

	if err := d.open(ctx); err != nil {
		return err
	}
	d.metrics.MustRegister(filterMetrics{d.store})
	if usesTLS && selfSigned {
		if err := d.retryWhenFull(ctx, func(context.Context) error { return certs.EnsureSelfSigned(certFile, keyFile) }); err != nil {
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
	d.attachFollower(ctx, tasks, services, follower)
	tasks.Go(func() { d.store.RunFilters(ctx, d.log) })
	tasks.Go(func() { d.serveCheckpoints(ctx) })
	tasks.Go(func() { d.keepFolding(ctx) })
	tasks.Go(func() { d.node.Watch(ctx, c.Node.ZMQ, d.log, follower.Deliver) })
	return d.retryWhenFull(ctx, follower.Run)
}

func (d *Daemon) usesTLS() bool { return d.config.Listen.TLS != "" || d.config.Listen.WSS != "" }

// certificateFiles are the configured ones, or where the self-signed pair is kept.
func certificateFiles(c *config.Config) (certFile, keyFile string) {
	dir := filepath.Join(c.DataDir, "tls")
	return cmp.Or(c.TLS.CertFile, filepath.Join(dir, "cert.pem")), cmp.Or(c.TLS.KeyFile, filepath.Join(dir, "key.pem"))
}
