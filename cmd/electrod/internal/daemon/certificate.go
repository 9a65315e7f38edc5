package daemon

import (
	"context"
	"path/filepath"

	"electrod/cmd/electrod/internal/config"
	"electrod/server/certs"
)

func (d *Daemon) usesTLS() bool { return len(d.config.Listen.TLS)+len(d.config.Listen.WSS) > 0 }

// certificateFiles are the configured ones, or where the self-signed pair is kept.
func certificateFiles(c *config.Config) (certFile, keyFile string) {
	if c.TLS.CertFile != "" {
		return c.TLS.CertFile, c.TLS.KeyFile
	}
	return keptCertificate(c.DataDir)
}

// keptCertificate names the pair in a data directory or a snapshot.
func keptCertificate(dir string) (certFile, keyFile string) {
	return filepath.Join(dir, "tls", "cert.pem"), filepath.Join(dir, "tls", "key.pem")
}

// loadConfiguredCertificate does nothing unless one is configured and a port needs it.
func (d *Daemon) loadConfiguredCertificate() error {
	if !d.usesTLS() || d.config.TLS.CertFile == "" {
		return nil
	}
	return d.certificate.Load()
}

// loadSelfSignedCertificate does nothing unless a port needs a certificate and none is
// configured. It may write to the data directory, so the index must be open.
func (d *Daemon) loadSelfSignedCertificate(ctx context.Context) error {
	if !d.usesTLS() || d.current.Load().TLS.CertFile != "" {
		return nil
	}
	certFile, keyFile := keptCertificate(d.config.DataDir)
	ensure := func(context.Context) error { return certs.EnsureSelfSigned(certFile, keyFile) }
	if err := d.retryWhenFull(ctx, ensure); err != nil {
		return err
	}
	if err := d.certificate.Load(); err != nil {
		return err
	}
	d.log.Info("using a self-signed TLS certificate", "file", certFile, "sha256", d.certificate.Fingerprint())
	return nil
}
