package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

// doctor, snapshot and verify open the index of a running server, whose compactions delete files under them.
func TestAnIndexInUseCanBeReadFromOutside(t *testing.T) {
	dir := t.TempDir()
	blocks := rigtest.Chain(chaingen.Shape{Txs: 600, TxsPerBlock: 100})
	s := newStore(t, dir, blocks[:100], 0)
	defer s.Close()
	rest := parse(t, blocks[100:]...)
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(rest) && err == nil; i++ {
			_, err = s.Apply(rest[i:i+1], 0)
			err = errors.Join(err, s.Fold(t.Context(), FoldOptions{}))
		}
		done <- err
	}()
	for len(done) == 0 {
		if _, err := Inspect(t.Context(), dir); err != nil {
			t.Errorf("Inspect: %v", err)
		}
		reader, err := OpenReadOnly(t.Context(), dir, testOptions)
		if err != nil {
			t.Errorf("OpenReadOnly: %v", err)
			continue
		}
		reader.Close()
	}
	check(t, <-done)
}

func TestWaitingForAQuietMomentCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := t.TempDir()
	reads := 0
	_, err := retryIfChanged(ctx, dir, func() (any, error) {
		reads++
		if reads == 3 {
			cancel()
		}
		return nil, os.WriteFile(filepath.Join(dir, fmt.Sprint(reads, ".log")), nil, 0o600)
	}, func(any) {})
	if !errors.Is(err, context.Canceled) || reads != 3 {
		t.Errorf("after %d reads: %v", reads, err)
	}
}
