package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/shortid"
	"electrod/internal/silent"
	"electrod/internal/size"
)

const mempoolDir = "mempool"

// MempoolDB holds unconfirmed transactions: their raw bytes, and what they spend. The node
// forgets one the moment it is replaced or mined, when a wallet may just have been told of
// it, and a full mempool's bytes are too many for memory.
//
// It is a database apart from the index. A txid fixes all that its row says, so a row is never
// out of date, and losing one costs only time: there is no log, and rows reach the disk when a
// write buffer fills and at Close. It is safe for concurrent use.
type MempoolDB struct {
	dir       string
	db        *grocksdb.DB
	options   *grocksdb.Options
	read      *grocksdb.ReadOptions
	write     *grocksdb.WriteOptions
	inherited int
}

// Prevout is the output that an input spends.
type Prevout struct {
	Script shortid.ScriptID
	Value  chain.Amount
}

// mempoolOwnerKey is shorter than any txid. Its row names the rows' layout and the index that made their script IDs.
var mempoolOwnerKey = []byte("owner")

func (s *Store) mempoolOwner() []byte {
	const layout = 1
	fingerprint := s.Key().Script(chain.ScriptHash{})
	return append([]byte{layout}, fingerprint[:]...)
}

// OpenMempoolDB opens what an earlier run has left, if that is whole and of this index,
// and otherwise makes an empty MempoolDB. It must be closed before s is.
func (s *Store) OpenMempoolDB() (*MempoolDB, error) {
	dir := filepath.Join(s.dataDir, mempoolDir)
	m, err := s.openMempoolDB(dir, (*MempoolDB).inherit)
	if err == nil {
		return m, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return s.openMempoolDB(dir, (*MempoolDB).claim)
}

func (s *Store) openMempoolDB(dir string, prepare func(m *MempoolDB, owner []byte) error) (*MempoolDB, error) {
	if err := disk.Need(s.dataDir, reserve); err != nil {
		return nil, err
	}
	options, err := newOptions(metaFamily, Options{WriteBuffers: 8 * size.MiB, BackgroundJobs: 1}, s.cache)
	if err != nil {
		return nil, err
	}
	options.SetCreateIfMissing(true)
	// Random keys rewrite themselves less often under universal compaction, which spares SD cards.
	options.SetCompactionStyle(grocksdb.UniversalCompactionStyle)
	options.CompactionReadaheadSize(mempoolReadAhead)
	db, err := grocksdb.OpenDb(options, dir)
	if err != nil {
		options.Destroy()
		return nil, classify(err)
	}
	m := &MempoolDB{dir: dir, db: db, options: options, read: grocksdb.NewDefaultReadOptions(), write: newWriteOptions()}
	m.write.DisableWAL(true)
	if err := prepare(m, s.mempoolOwner()); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// inherit reads every row, so that damage is met now, when the cure is to start empty.
func (m *MempoolDB) inherit(owner []byte) error {
	found, err := m.db.GetBytes(m.read, mempoolOwnerKey)
	if err != nil {
		return err
	}
	if !bytes.Equal(found, owner) {
		return errors.New("the mempool's database is not this index's")
	}
	return m.Each(func(chain.TxID, []byte, []Prevout) error {
		m.inherited++
		return nil
	})
}

func (m *MempoolDB) claim(owner []byte) error { return m.put(mempoolOwnerKey, owner) }

// Inherited is how many transactions an earlier run has left.
func (m *MempoolDB) Inherited() int { return m.inherited }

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

// Put keeps a transaction, and what each of its inputs spends.
func (m *MempoolDB) Put(id chain.TxID, raw []byte, spent ...Prevout) error {
	row := make([]byte, 0, (1+len(spent))*(shortid.Size+binary.MaxVarintLen64)+len(raw))
	row = binary.AppendUvarint(row, uint64(len(spent)))
	for _, prevout := range spent {
		row = append(row, prevout.Script[:]...)
		row = binary.AppendUvarint(row, uint64(prevout.Value))
	}
	return m.put(id[:], append(row, raw...))
}

func (m *MempoolDB) put(key, row []byte) error {
	err := outlastStall(m.dir, func() error { return m.db.Put(m.write, key, row) })
	return m.explain(err)
}

var errMalformedMempoolRow = damaged("a malformed transaction")

// readMempoolRow appends to spent. raw is a part of row.
func readMempoolRow(row []byte, spent []Prevout) (raw []byte, _ []Prevout, err error) {
	count, length := binary.Uvarint(row)
	if length <= 0 {
		return nil, nil, errMalformedMempoolRow
	}
	row = row[length:]
	for range count {
		value, length := binary.Uvarint(row[min(shortid.Size, len(row)):])
		if length <= 0 {
			return nil, nil, errMalformedMempoolRow
		}
		spent = append(spent, Prevout{shortid.ScriptID(row), chain.Amount(value)})
		row = row[shortid.Size+length:]
	}
	return row, spent, nil
}

// Delete forgets a transaction.
func (m *MempoolDB) Delete(id chain.TxID) error {
	rows := grocksdb.NewWriteBatch()
	defer rows.Destroy()
	rows.Delete(id[:])
	rows.Delete(mempoolTweakKey(id))
	return m.explain(outlastStall(m.dir, func() error { return m.db.Write(m.write, rows) }))
}

func mempoolTweakKey(id chain.TxID) []byte { return append(id[:], 't') }

// PutTweak keeps what a scan for silent payments needs of a transaction, for other scans. row is nil if it can be none.
func (m *MempoolDB) PutTweak(id chain.TxID, row *silent.Row) error {
	value := []byte{1} // so that it is never empty
	if row != nil {
		value = append(value, encodeTweaks([]TweakRow{{Row: *row}})...)
	}
	return m.put(mempoolTweakKey(id), value)
}

// Tweak gives what PutTweak has kept.
func (m *MempoolDB) Tweak(id chain.TxID) (row *silent.Row, found bool, err error) {
	value, err := m.db.GetBytes(m.read, mempoolTweakKey(id))
	if err != nil || len(value) == 0 {
		return nil, false, m.explain(classify(err))
	}
	rows, ok := decodeTweaks(value[1:])
	if len(rows) == 0 {
		return nil, ok, nil
	}
	return &rows[0].Row, true, nil
}

// Get returns a transaction's bytes, or nil.
func (m *MempoolDB) Get(id chain.TxID) ([]byte, error) {
	value, err := m.db.GetPinned(m.read, id[:])
	if err != nil {
		return nil, m.explain(classify(err))
	}
	defer value.Destroy()
	if value.Data() == nil {
		return nil, nil
	}
	raw, _, err := readMempoolRow(value.Data(), nil)
	return bytes.Clone(raw), m.explain(err)
}

// mempoolReadAhead is for each table that is read from end to end.
const mempoolReadAhead = uint64(256 * size.KiB)

// Each visits every transaction. The slices last only for the visit, which may Delete.
func (m *MempoolDB) Each(visit func(id chain.TxID, raw []byte, spent []Prevout) error) error {
	options := grocksdb.NewDefaultReadOptions()
	defer options.Destroy()
	options.SetFillCache(false)
	options.SetReadaheadSize(mempoolReadAhead)
	rows := m.db.NewIterator(options)
	defer rows.Close()
	var room []Prevout
	for rows.SeekToFirst(); rows.Valid(); rows.Next() {
		key := rows.Key().Data()
		if len(key) != len(chain.TxID{}) {
			continue
		}
		raw, spent, err := readMempoolRow(rows.Value().Data(), room[:0])
		if err != nil {
			return m.explain(err)
		}
		room = spent
		if err := visit(chain.TxID(key), raw, spent); err != nil {
			return err
		}
	}
	return m.explain(classify(rows.Err()))
}

// Close saves the rows that are only in memory, if the disk has room.
func (m *MempoolDB) Close() {
	m.db.Close()
	m.read.Destroy()
	m.write.Destroy()
	m.options.Destroy()
}
