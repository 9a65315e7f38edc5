package config

import "path/filepath"

// UsesTLS reports whether any port needs a certificate.
func (c *Config) UsesTLS() bool { return len(c.Listen.TLS)+len(c.Listen.WSS) > 0 }

// CertificateFiles are the configured ones, or where the self-signed pair is kept.
func (c *Config) CertificateFiles() (certFile, keyFile string) {
	if c.TLS.CertFile != "" {
		return c.TLS.CertFile, c.TLS.KeyFile
	}
	return CertificateIn(c.DataDir)
}

// CertificateIn names the pair in a data directory or a snapshot.
func CertificateIn(dir string) (certFile, keyFile string) {
	return filepath.Join(dir, "tls", "cert.pem"), filepath.Join(dir, "tls", "key.pem")
}
