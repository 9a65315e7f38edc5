// Package certs keeps the server's TLS certificate.
package certs

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// Keeper serves the certificate in a pair of files. It takes up new content
// without a restart, but only once key and certificate match: a renewal writes
// them one after the other. It is safe for concurrent use.
type Keeper struct {
	certFile, keyFile string
	log               *slog.Logger

	mu        sync.Mutex
	current   *tls.Certificate
	chainFlaw error  // of current
	seen      []byte // the files as last read, good or bad
	problem   error  // with seen
	lookedAt  time.Time
}

// lookEvery bounds how often handshakes read the files.
const lookEvery = time.Second

// NewKeeper reads nothing yet.
func NewKeeper(certFile, keyFile string, log *slog.Logger) *Keeper {
	return &Keeper{certFile: certFile, keyFile: keyFile, log: log}
}

// Load reads the files now.
func (k *Keeper) Load() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lookLocked()
	return k.problem
}

// Use goes over to other files. Check them with ReadPair first.
func (k *Keeper) Use(certFile, keyFile string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.certFile = certFile
	k.keyFile = keyFile
	k.lookLocked()
}

func (k *Keeper) lookLocked() {
	k.lookedAt = time.Now()
	certPEM, certErr := os.ReadFile(k.certFile)
	keyPEM, keyErr := os.ReadFile(k.keyFile)
	content := slices.Concat([]byte{0}, certPEM, keyPEM) // never empty, so the first look counts as a change
	if bytes.Equal(content, k.seen) {
		return
	}
	k.seen = content
	cert, err := parsePair(certPEM, keyPEM)
	err = cmp.Or(certErr, keyErr, err)
	if err != nil {
		k.problem = fmt.Errorf("%s and %s must hold a certificate and its key, in PEM: %w", k.certFile, k.keyFile, err)
		if k.current != nil {
			k.log.Warn("keeping the TLS certificate in use", "reason", k.problem)
		}
		return
	}
	renewed := k.current != nil
	k.current = &cert
	k.problem = nil
	k.chainFlaw = checkChain(&cert)
	if renewed {
		expires := cert.Leaf.NotAfter.Format(time.DateOnly)
		k.log.Info("loaded a new TLS certificate", "sha256", fingerprint(&cert), "expires", expires)
	}
}

func (k *Keeper) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.lookedAt) >= lookEvery {
		k.lookLocked()
	}
	if k.current == nil {
		return nil, k.problem
	}
	return k.current, nil
}

// Config allows TLS 1.2, where some wallets stop.
func (k *Keeper) Config() *tls.Config {
	return &tls.Config{GetCertificate: k.get, MinVersion: tls.VersionTLS12}
}

// Fingerprint is the SHA-256 of the certificate, as wallets show it, or "" if there is none yet.
func (k *Keeper) Fingerprint() string {
	cert, err := k.get(nil)
	if err != nil {
		return ""
	}
	return fingerprint(cert)
}

// Expiry is when the certificate ends; the zero time if there is none yet.
func (k *Keeper) Expiry() time.Time {
	cert, err := k.get(nil)
	if err != nil {
		return time.Time{}
	}
	return cert.Leaf.NotAfter
}

// Flaw says why wallets may refuse the certificate in use, now or soon, or returns nil.
func (k *Keeper) Flaw() error {
	cert, _ := k.get(nil)
	if cert == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	flaw := cmp.Or(checkDates(cert.Leaf, time.Now()), checkKeyType(cert.Leaf), k.chainFlaw)
	if flaw != nil {
		return fmt.Errorf("the TLS certificate from %s %w", k.certFile, flaw)
	}
	if k.problem != nil {
		return fmt.Errorf("the TLS certificate in use can no longer be loaded, so the next start would fail: %w", k.problem)
	}
	return nil
}

func fingerprint(cert *tls.Certificate) string {
	return fmt.Sprintf("%x", sha256.Sum256(cert.Certificate[0]))
}
