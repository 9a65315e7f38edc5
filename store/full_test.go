package store

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/store/internal/rocks"
	"electrod/store/mempooldb"
)

// The store looks at the free space before it writes, but another program can
// take it in between. These tests' writes skip that look.

func randomTxID() (id chain.TxID) {
	_, _ = rand.Read(id[:])
	return id
}

func writeUnchecked(s *Store, amount size.Bytes) error {
	id := randomTxID()
	b := s.newBatch()
	defer b.destroy()
	b.put(undoFamily, id[:], make([]byte, amount))
	return b.write(unsynced)
}

// meetFullDisk writes until that fails, and then frees the space.
func meetFullDisk(t *testing.T, volume *rigtest.Volume, write func() error) {
	t.Helper()
	defer volume.Fill(size.MiB)()
	err := write()
	for i := 0; i < 1000 && err == nil; i++ {
		err = write()
	}
	if !errors.Is(err, disk.ErrFull) {
		t.Fatalf("on a full disk: %v", err)
	}
}

func storeOnAVolume(t *testing.T) (*Store, *rigtest.Volume) {
	t.Parallel() // RocksDB takes seconds to notice the room
	volume := rigtest.NewVolume(t, 256*size.MiB)
	return newStore(t, volume.Dir, []*wire.MsgBlock{chaingen.Genesis()}, 1), volume
}

func TestTheIndexResumesAfterAFullDisk(t *testing.T) {
	s, volume := storeOnAVolume(t)
	defer s.Close()
	write := func() error { return writeUnchecked(s, 100*size.KiB) }
	meetFullDisk(t, volume, write)
	rigtest.Eventually(t, write)
}

// Each write fills a write buffer, so the writer is being held back when the flush fails.
func TestAStalledWriterResumesAfterAFullDisk(t *testing.T) {
	s, volume := storeOnAVolume(t)
	defer s.Close()
	mempool, err := mempooldb.Open(s)
	check(t, err)
	defer mempool.Close()
	write := func() error { return mempool.Put(randomTxID(), make([]byte, 5*size.MiB)) }
	for range 6 { // being held back is no error
		check(t, write())
	}
	meetFullDisk(t, volume, write)
	rigtest.Eventually(t, write)
}

// The text is RocksDB 7.8.3's. Provoking it can also abort Debian's build, so that is not done here.
func TestALogThatCannotBeWrittenAgainAsksForARestart(t *testing.T) {
	err := rocks.Classify(errors.New("IO error: Seen error. Skip writing buffer"))
	if disk.IsFull(err) || !strings.Contains(err.Error(), "restart electrod") {
		t.Errorf("got %v", err)
	}
}
