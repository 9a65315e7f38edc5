package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
)

const scratchDir = "mempool"

// MempoolDB holds the raw bytes of unconfirmed transactions. The node forgets one
// the moment it is replaced or mined, when a wallet may just have been told of
// it, and a full mempool's bytes are too many for memory. It is a database apart
// from the index, has no log, and starts empty. It is safe for concurrent use.
type MempoolDB struct {
	dir     string
	db      *grocksdb.DB
	options *grocksdb.Options
	read    *grocksdb.ReadOptions
	write   *grocksdb.WriteOptions
}

// OpenMempoolDB makes an empty MempoolDB, which must be closed before s is.
func (s *Store) OpenMempoolDB() (*MempoolDB, error) {
	dir := filepath.Join(s.dataDir, scratchDir)
	if err := errors.Join(os.RemoveAll(dir), disk.Need(s.dataDir, reserve)); err != nil {
		return nil, err
	}
	options, err := newOptions(metaFamily, Options{WriteBuffers: 8 * size.MiB, BackgroundJobs: 1}, s.cache)
	if err != nil {
		return nil, err
	}
	options.SetCreateIfMissing(true)
	// Random keys rewrite themselves less often under universal compaction, which spares SD cards.
	options.SetCompactionStyle(grocksdb.UniversalCompactionStyle)
	db, err := grocksdb.OpenDb(options, dir)
	if err != nil {
		options.Destroy()
		return nil, classify(err)
	}
	sc := &MempoolDB{dir, db, options, grocksdb.NewDefaultReadOptions(), newWriteOptions()}
	sc.write.DisableWAL(true)
	return sc, nil
}

// Put keeps a transaction.
func (s *MempoolDB) Put(id chain.TxID, raw []byte) error {
	return outlastStall(s.dir, func() error { return s.db.Put(s.write, id[:], raw) })
}

// Delete forgets a transaction.
func (s *MempoolDB) Delete(id chain.TxID) error {
	return outlastStall(s.dir, func() error { return s.db.Delete(s.write, id[:]) })
}

// Get returns a transaction's bytes, or nil.
func (s *MempoolDB) Get(id chain.TxID) ([]byte, error) {
	value, err := s.db.GetPinned(s.read, id[:])
	if err != nil {
		return nil, classify(err)
	}
	defer value.Destroy()
	return bytes.Clone(value.Data()), nil
}

// Close removes the MempoolDB from the disk.
func (s *MempoolDB) Close() {
	s.db.Close()
	s.read.Destroy()
	s.write.Destroy()
	s.options.Destroy()
	_ = os.RemoveAll(s.dir) // or the next OpenMempoolDB will
}
