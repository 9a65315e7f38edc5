package daemon

import (
	"context"

	"electrod/cmd/electrod/internal/config"
	"electrod/server/certs"
)

// loadConfiguredCertificate does nothing unless one is configured and a port needs it.
func (d *Daemon) loadConfiguredCertificate() error {
	if !d.config().UsesTLS() || d.config().TLS.CertFile == "" {
		return nil
	}
	return d.certificate.Load()
}

// loadSelfSignedCertificate does nothing unless a port needs a certificate and none is
// configured. It may write to the data directory, so the index must be open.
func (d *Daemon) loadSelfSignedCertificate(ctx context.Context) error {
	if !d.config().UsesTLS() || d.config().TLS.CertFile != "" {
		return nil
	}
	certFile, keyFile := config.CertificateIn(d.config().DataDir)
	ensure := func(context.Context) error { return certs.EnsureSelfSigned(certFile, keyFile) }
	if err := d.dir.RetryWhenFull(ctx, ensure); err != nil {
		return err
	}
	if err := d.certificate.Load(); err != nil {
		return err
	}
	d.log.Info("using a self-signed TLS certificate", "file", certFile, "sha256", d.certificate.Fingerprint())
	return nil
}
