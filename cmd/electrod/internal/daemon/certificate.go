package daemon

import (
	"cmp"
	"context"
	"path/filepath"

	"electrod/cmd/electrod/internal/config"
	"electrod/server/certs"
)

func (d *Daemon) usesTLS() bool { return d.config.Listen.TLS != "" || d.config.Listen.WSS != "" }

// certificateFiles are the configured ones, or where the self-signed pair is kept.
func certificateFiles(c *config.Config) (certFile, keyFile string) {
	dir := filepath.Join(c.DataDir, "tls")
	certFile = cmp.Or(c.TLS.CertFile, filepath.Join(dir, "cert.pem"))
	keyFile = cmp.Or(c.TLS.KeyFile, filepath.Join(dir, "key.pem"))
	return certFile, keyFile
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
	if !d.usesTLS() || d.config.TLS.CertFile != "" {
		return nil
	}
	certFile, keyFile := certificateFiles(d.config)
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
