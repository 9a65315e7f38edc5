package store

import (
	"errors"
	"testing"

	"electrod/internal/chaingen"
	"electrod/internal/rig/rigtest"
)

// doctor, snapshot and verify open the index of a running server, whose compactions delete files under them.
func TestAnIndexInUseCanBeReadFromOutside(t *testing.T) {
	dir, blocks := t.TempDir(), rigtest.Chain(chaingen.Shape{Txs: 600, TxsPerBlock: 100})
	s := newStore(t, dir, blocks[:100], 0)
	defer s.Close()
	rest, done := parse(t, blocks[100:]...), make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(rest) && err == nil; i++ {
			_, err = s.Apply(rest[i:i+1], 0)
			err = errors.Join(err, s.Fold(t.Context(), FoldOptions{}))
		}
		done <- err
	}()
	for len(done) == 0 {
		if _, err := Inspect(dir); err != nil {
			t.Errorf("Inspect: %v", err)
		}
		if reader, err := OpenReadOnly(dir, testOptions); err != nil {
			t.Errorf("OpenReadOnly: %v", err)
		} else {
			reader.Close()
		}
	}
	check(t, <-done)
}
