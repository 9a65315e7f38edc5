package store

import (
	"crypto/rand"
	"errors"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/chaingen"
	"electrod/internal/disk"
	"electrod/internal/rig/rigtest"
)

// The store looks at the free space before it writes, but another program can
// take it in between. These writes skip that look.
func TestWritesResumeAfterRocksDBMeetsAFullDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("RocksDB takes seconds to notice the room")
	}
	volume := rigtest.NewVolume(t, 256*disk.MiB)
	s := newStore(t, volume.Dir, []*wire.MsgBlock{chaingen.Genesis()}, 1)
	defer s.Close()
	scratch, err := s.OpenScratch()
	check(t, err)
	defer scratch.Close()

	value := make([]byte, 100_000)
	for name, write := range map[string]func(id chain.TxID) error{
		"scratch": func(id chain.TxID) error { return scratch.Put(id, value) },
		"index": func(id chain.TxID) error {
			b := s.newBatch()
			defer b.destroy()
			b.put(undoFamily, id[:], value)
			return b.write(unsynced)
		},
	} {
		writeOne := func() error {
			var id chain.TxID
			_, _ = rand.Read(id[:])
			return write(id)
		}
		free := volume.Fill(disk.MiB)
		err := writeOne()
		for i := 0; i < 1000 && err == nil; i++ {
			err = writeOne()
		}
		if !errors.Is(err, disk.ErrFull) {
			t.Fatalf("%s: %v", name, err)
		}
		free()
		rigtest.Eventually(t, writeOne)
	}
}
