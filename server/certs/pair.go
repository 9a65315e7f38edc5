package certs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"electrod/internal/disk"
)

// Pair is the content of a certificate's two files.
type Pair struct{ cert, key []byte }

// ReadPair fails unless the two belong together.
func ReadPair(certFile, keyFile string) (Pair, error) {
	cert, certErr := os.ReadFile(certFile)
	key, keyErr := os.ReadFile(keyFile)
	_, err := parsePair(cert, key)
	if err := cmp.Or(certErr, keyErr, err); err != nil {
		return Pair{}, fmt.Errorf("%s and %s must hold a certificate and its key, in PEM: %w", certFile, keyFile, err)
	}
	return Pair{cert, key}, nil
}

// Write puts the key first, since a certificate's being there is taken to mean that both are.
func (p Pair) Write(certFile, keyFile string) error {
	if err := os.MkdirAll(filepath.Dir(certFile), 0o700); err != nil {
		return err
	}
	if err := disk.WriteFile(keyFile, p.key, 0o600); err != nil {
		return err
	}
	return disk.WriteFile(certFile, p.cert, 0o644)
}
