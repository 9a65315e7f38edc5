package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrExpired marks a certificate whose time is over.
var ErrExpired = errors.New("has expired")

// parsePair names the mistakes for which the library's words give no cure.
func parsePair(certFile, keyFile []byte) (tls.Certificate, error) {
	certPEM := plainText(certFile)
	keyPEM := plainText(keyFile)
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	isPEM := func(text []byte) bool { return bytes.Contains(text, []byte("-----BEGIN ")) }
	switch {
	case err == nil:
	case !isPEM(certPEM), !isPEM(keyPEM):
		err = errors.New("one has no -----BEGIN line; convert a .der, .p12 or .pfx file with openssl")
	case bytes.Contains(keyPEM, []byte("ENCRYPTED PRIVATE KEY")), bytes.Contains(keyPEM, []byte("4,ENCRYPTED")):
		err = errors.New("the key has a passphrase; write a copy without one by `openssl pkey -in KEY -out COPY`")
	}
	return cert, err
}

// plainText honours a byte-order mark, as Windows editors write one. What cannot be decoded is no PEM either.
func plainText(file []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return text
}

func checkDates(leaf *x509.Certificate, now time.Time) error {
	// A tool that renews does so with a third of the life left, which is days for a short-lived certificate.
	notice := min(14*24*time.Hour, leaf.NotAfter.Sub(leaf.NotBefore)/4)
	end := leaf.NotAfter.Format(time.DateOnly)
	switch {
	case now.After(leaf.NotAfter):
		return fmt.Errorf("%w, on %s, so wallets refuse it; renew it", ErrExpired, end)
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("is not valid until %s; check this machine's clock", leaf.NotBefore.Format(time.DateTime))
	case leaf.NotAfter.Sub(now) < notice:
		return fmt.Errorf("expires on %s; renew it", end)
	}
	return nil
}

func checkKeyType(leaf *x509.Certificate) error {
	if leaf.PublicKeyAlgorithm == x509.Ed25519 {
		return errors.New("has an Ed25519 key, which Electrum cannot read; use an RSA or ECDSA one")
	}
	return nil
}

// checkChain looks for the certificate's signer. Browsers fetch a missing one, and wallets do not.
func checkChain(cert *tls.Certificate) error {
	for _, der := range cert.Certificate { // the first is the leaf, which may have signed itself
		link, err := x509.ParseCertificate(der)
		if err == nil && bytes.Equal(link.RawSubject, cert.Leaf.RawIssuer) {
			return nil
		}
	}
	_, err := cert.Leaf.Verify(x509.VerifyOptions{CurrentTime: cert.Leaf.NotBefore})
	if err == nil { // one of this machine's roots has signed it
		return nil
	}
	const cure = "give the whole chain, such as certbot's fullchain.pem"
	return fmt.Errorf("lacks the intermediate %q that signed it, so wallets may refuse it; %s", cert.Leaf.Issuer, cure)
}
