package certs_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"electrod/server/certs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type pair struct{ certFile, keyFile string }

func newPair(t *testing.T) pair {
	dir := filepath.Join(t.TempDir(), "tls")
	p := pair{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
	check(t, certs.EnsureSelfSigned(p.certFile, p.keyFile))
	return p
}

func (p pair) certificate(t *testing.T) *x509.Certificate {
	text, err := os.ReadFile(p.certFile)
	check(t, err)
	block, _ := pem.Decode(text)
	cert, err := x509.ParseCertificate(block.Bytes)
	check(t, err)
	return cert
}

func (p pair) fingerprint(t *testing.T) string {
	sum := sha256.Sum256(p.certificate(t).Raw)
	return hex.EncodeToString(sum[:])
}

func TestASelfSignedCertificateSuitsWallets(t *testing.T) {
	p := newPair(t)
	cert := p.certificate(t)
	pinned := x509.NewCertPool()
	pinned.AddCert(cert)
	for host, year := range map[string]int{"localhost": 2020, "127.0.0.1": 2050, "::1": 2099} {
		now := time.Date(year, time.June, 1, 0, 0, 0, 0, time.UTC)
		if _, err := cert.Verify(x509.VerifyOptions{Roots: pinned, DNSName: host, CurrentTime: now}); err != nil {
			t.Errorf("%s in %d: %v", host, year, err)
		}
	}
	key, err := os.Stat(p.keyFile)
	check(t, err)
	if cert.PublicKeyAlgorithm != x509.ECDSA || key.Mode().Perm() != 0o600 {
		t.Errorf("a key of type %s, in a file of mode %s", cert.PublicKeyAlgorithm, key.Mode())
	}
}

func TestASelfSignedCertificateIsMadeOnlyIfMissing(t *testing.T) {
	p := newPair(t)
	first := p.fingerprint(t)
	check(t, certs.EnsureSelfSigned(p.certFile, p.keyFile))
	if p.fingerprint(t) != first {
		t.Error("it was replaced")
	}
	check(t, os.Remove(p.certFile)) // as after a crash between the two files
	check(t, certs.EnsureSelfSigned(p.certFile, p.keyFile))
	check(t, certs.NewKeeper(p.certFile, p.keyFile, slog.New(slog.DiscardHandler)).Load())
}

func TestBadFilesAreNamed(t *testing.T) {
	good, other := newPair(t), newPair(t)
	for cause, p := range map[string]pair{
		"no such file":   {good.certFile, good.keyFile + "x"},
		"does not match": {good.certFile, other.keyFile},
		"switched":       {good.keyFile, good.certFile},
	} {
		keeper := certs.NewKeeper(p.certFile, p.keyFile, slog.New(slog.DiscardHandler))
		err := keeper.Load()
		for _, want := range []string{cause, p.certFile, p.keyFile} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want it to say %q", err, want)
			}
		}
		if keeper.Fingerprint() != "" || !keeper.Expiry().IsZero() {
			t.Errorf("%s: it has a certificate", cause)
		}
	}
}

func TestARenewalIsTakenUpOnceItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served, renewal := newPair(t), newPair(t)
		old, renewed := served.fingerprint(t), renewal.fingerprint(t)
		var log bytes.Buffer
		keeper := certs.NewKeeper(served.certFile, served.keyFile, slog.New(slog.NewTextHandler(&log, nil)))
		check(t, keeper.Load())
		nothing := func() error { return nil }
		const kept, loaded = "keeping the TLS certificate", "loaded a new TLS certificate"
		for _, step := range []struct {
			name        string
			change      func() error
			after       time.Duration
			serves, log string
		}{
			{"no change", nothing, time.Second, old, ""},
			{"a new certificate", func() error { return os.Rename(renewal.certFile, served.certFile) }, time.Second, old, kept},
			{"still no key", nothing, time.Second, old, ""},
			{"its key, just now", func() error { return os.Rename(renewal.keyFile, served.keyFile) }, 0, old, ""},
			{"a second later", nothing, time.Second, renewed, loaded},
			{"the key is deleted", func() error { return os.Remove(served.keyFile) }, time.Second, renewed, kept},
		} {
			check(t, step.change())
			time.Sleep(step.after)
			serves := keeper.Fingerprint()
			if serves != step.serves {
				t.Errorf("%s: serves %s, want %s", step.name, serves, step.serves)
			}
			if !strings.Contains(log.String(), step.log) || (step.log == "" && log.Len() > 0) {
				t.Errorf("%s: logged %q, want %q", step.name, &log, step.log)
			}
			log.Reset()
		}
	})
}
