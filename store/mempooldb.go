package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
)

const mempoolDir = "mempool"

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
	dir := filepath.Join(s.dataDir, mempoolDir)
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
	m := &MempoolDB{dir, db, options, grocksdb.NewDefaultReadOptions(), newWriteOptions()}
	m.write.DisableWAL(true)
	return m, nil
}

// ErrMempoolDamaged marks a MempoolDB whose files fail a checksum. The index is not affected.
var ErrMempoolDamaged = errors.New("the mempool's database is damaged")

// explain keeps damage here from passing for damage to the index.
func (m *MempoolDB) explain(err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	cause := strings.TrimPrefix(err.Error(), ErrDamaged.Error()+": ")
	return fmt.Errorf("%w (%s); restart electrod, which makes %s anew", ErrMempoolDamaged, cause, m.dir)
}

// Put keeps a transaction.
func (m *MempoolDB) Put(id chain.TxID, raw []byte) error {
	err := outlastStall(m.dir, func() error { return m.db.Put(m.write, id[:], raw) })
	return m.explain(err)
}

// Delete forgets a transaction.
func (m *MempoolDB) Delete(id chain.TxID) error {
	err := outlastStall(m.dir, func() error { return m.db.Delete(m.write, id[:]) })
	return m.explain(err)
}

// Get returns a transaction's bytes, or nil.
func (m *MempoolDB) Get(id chain.TxID) ([]byte, error) {
	value, err := m.db.GetPinned(m.read, id[:])
	if err != nil {
		return nil, m.explain(classify(err))
	}
	defer value.Destroy()
	return bytes.Clone(value.Data()), nil
}

// Close removes the MempoolDB from the disk.
func (m *MempoolDB) Close() {
	m.db.Close()
	m.read.Destroy()
	m.write.Destroy()
	m.options.Destroy()
	_ = os.RemoveAll(m.dir) // or the next OpenMempoolDB will
}
