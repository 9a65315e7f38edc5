// Package mempooldb keeps the mempool's transactions on disk.
package mempooldb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/shortid"
	"electrod/internal/silent"
	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

const dirName = "mempool"

// Index is what the database needs of the index that it is beside.
type Index interface {
	DataDir() string
	SideOptions(writeBuffers size.Bytes, openFiles int) (*grocksdb.Options, error)
	Key() *shortid.Key
}

// DB holds unconfirmed transactions: their raw bytes, and what they spend. The node
// forgets one the moment it is replaced or mined, when a wallet may just have been told of
// it, and a full mempool's bytes are too many for memory.
//
// It is a database apart from the index. A txid fixes all that its row says, so a row is never
// out of date, and losing one costs only time: there is no log, and rows reach the disk when a
// write buffer fills and at Close. It is safe for concurrent use.
type DB struct {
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

// ownerKey is shorter than any txid. Its row names the rows' layout and the index that made their script IDs.
var ownerKey = []byte("owner")

func ownerOf(index Index) []byte {
	const layout = 1
	fingerprint := index.Key().Script(chain.ScriptHash{})
	return append([]byte{layout}, fingerprint[:]...)
}

// Open opens what an earlier run has left, if that is whole and of this index,
// and otherwise makes an empty DB. It must be closed before the index is.
func Open(index Index) (*DB, error) {
	dir := filepath.Join(index.DataDir(), dirName)
	m, err := open(index, dir, (*DB).inherit)
	if err == nil {
		return m, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return open(index, dir, (*DB).claim)
}

func open(index Index, dir string, prepare func(m *DB, owner []byte) error) (*DB, error) {
	if err := disk.Need(index.DataDir(), rocks.Reserve); err != nil {
		return nil, err
	}
	options, err := index.SideOptions(8*size.MiB, 0)
	if err != nil {
		return nil, err
	}
	options.SetCreateIfMissing(true)
	// Random keys rewrite themselves less often under universal compaction, which spares SD cards.
	options.SetCompactionStyle(grocksdb.UniversalCompactionStyle)
	options.CompactionReadaheadSize(readAhead)
	db, err := grocksdb.OpenDb(options, dir)
	if err != nil {
		options.Destroy()
		return nil, rocks.Classify(err)
	}
	m := &DB{dir: dir, db: db, options: options, read: grocksdb.NewDefaultReadOptions(), write: rocks.NewWriteOptions()}
	m.write.DisableWAL(true)
	if err := prepare(m, ownerOf(index)); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// inherit reads every row, so that damage is met now, when the cure is to start empty.
func (m *DB) inherit(owner []byte) error {
	found, err := m.db.GetBytes(m.read, ownerKey)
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

func (m *DB) claim(owner []byte) error { return m.put(ownerKey, owner) }

// Inherited is how many transactions an earlier run has left.
func (m *DB) Inherited() int { return m.inherited }

// ErrDamaged marks a DB whose files fail a checksum. The index is not affected.
var ErrDamaged = errors.New("the mempool's database is damaged")

// explain keeps damage here from passing for damage to the index.
func (m *DB) explain(err error) error {
	if !errors.Is(err, rocks.ErrDamaged) {
		return err
	}
	cause := strings.TrimPrefix(err.Error(), rocks.ErrDamaged.Error()+": ")
	return fmt.Errorf("%w (%s); restart electrod, which makes %s anew", ErrDamaged, cause, m.dir)
}

// Put keeps a transaction, and what each of its inputs spends.
func (m *DB) Put(id chain.TxID, raw []byte, spent ...Prevout) error {
	row := make([]byte, 0, (1+len(spent))*(shortid.Size+binary.MaxVarintLen64)+len(raw))
	row = binary.AppendUvarint(row, uint64(len(spent)))
	for _, prevout := range spent {
		row = append(row, prevout.Script[:]...)
		row = binary.AppendUvarint(row, uint64(prevout.Value))
	}
	return m.put(id[:], append(row, raw...))
}

func (m *DB) put(key, row []byte) error {
	err := rocks.OutlastStall(m.dir, func() error { return m.db.Put(m.write, key, row) })
	return m.explain(err)
}

var errMalformedRow = fmt.Errorf("%w: a malformed transaction", rocks.ErrDamaged)

// readRow appends to spent. raw is a part of row.
func readRow(row []byte, spent []Prevout) (raw []byte, _ []Prevout, err error) {
	count, length := binary.Uvarint(row)
	if length <= 0 {
		return nil, nil, errMalformedRow
	}
	row = row[length:]
	for range count {
		value, length := binary.Uvarint(row[min(shortid.Size, len(row)):])
		if length <= 0 {
			return nil, nil, errMalformedRow
		}
		spent = append(spent, Prevout{shortid.ScriptID(row), chain.Amount(value)})
		row = row[shortid.Size+length:]
	}
	return row, spent, nil
}

// Delete forgets a transaction.
func (m *DB) Delete(id chain.TxID) error {
	rows := grocksdb.NewWriteBatch()
	defer rows.Destroy()
	rows.Delete(id[:])
	rows.Delete(tweakKey(id))
	return m.explain(rocks.OutlastStall(m.dir, func() error { return m.db.Write(m.write, rows) }))
}

func tweakKey(id chain.TxID) []byte { return append(id[:], 't') }

// PutTweak keeps what a scan for silent payments needs of a transaction, for other scans. row is nil if it can be none.
func (m *DB) PutTweak(id chain.TxID, row *silent.Row) error {
	value := []byte{1} // so that it is never empty
	if row != nil {
		value = append(value, row.Tweak[:]...)
		for _, hint := range row.Hints {
			value = append(value, hint[:]...)
		}
	}
	return m.put(tweakKey(id), value)
}

// Tweak gives what PutTweak has kept.
func (m *DB) Tweak(id chain.TxID) (row *silent.Row, found bool, err error) {
	value, err := m.db.GetBytes(m.read, tweakKey(id))
	if err != nil || len(value) == 0 {
		return nil, false, m.explain(rocks.Classify(err))
	}
	if len(value) == 1 {
		return nil, true, nil
	}
	row = new(silent.Row)
	hints := value[1+copy(row.Tweak[:], value[1:]):]
	for hint := range slices.Chunk(hints, len(silent.Hint{})) {
		row.Hints = append(row.Hints, silent.Hint(hint))
	}
	return row, true, nil
}

// Get returns a transaction's bytes, or nil.
func (m *DB) Get(id chain.TxID) ([]byte, error) {
	value, err := m.db.GetPinned(m.read, id[:])
	if err != nil {
		return nil, m.explain(rocks.Classify(err))
	}
	defer value.Destroy()
	if value.Data() == nil {
		return nil, nil
	}
	raw, _, err := readRow(value.Data(), nil)
	return bytes.Clone(raw), m.explain(err)
}

// readAhead is for each table that is read from end to end.
const readAhead = uint64(256 * size.KiB)

// Each visits every transaction. The slices last only for the visit, which may Delete.
func (m *DB) Each(visit func(id chain.TxID, raw []byte, spent []Prevout) error) error {
	options := grocksdb.NewDefaultReadOptions()
	defer options.Destroy()
	options.SetFillCache(false)
	options.SetReadaheadSize(readAhead)
	rows := m.db.NewIterator(options)
	defer rows.Close()
	var room []Prevout
	for rows.SeekToFirst(); rows.Valid(); rows.Next() {
		key := rows.Key().Data()
		if len(key) != len(chain.TxID{}) {
			continue
		}
		raw, spent, err := readRow(rows.Value().Data(), room[:0])
		if err != nil {
			return m.explain(err)
		}
		room = spent
		if err := visit(chain.TxID(key), raw, spent); err != nil {
			return err
		}
	}
	return m.explain(rocks.Classify(rows.Err()))
}

// Close saves the rows that are only in memory, if the disk has room.
func (m *DB) Close() {
	m.db.Close()
	m.read.Destroy()
	m.write.Destroy()
	m.options.Destroy()
}
