// Package walletdb keeps trusted wallets' transactions beside a pruning node.
package walletdb

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

const dirName = "wallets"

// Index is what the database needs of the index that it is beside.
type Index interface {
	DataDir() string
	SideOptions(writeBuffers size.Bytes, openFiles int) (*grocksdb.Options, error)
}

// The first byte of a DB's key.
const (
	txRow     = 't' // then the txid and the block's hash, since another branch may have another witness
	scriptRow = 's' // then a script's ID
	newRow    = 'n' // the same, for a script whose earlier transactions are yet to be saved
	cursorRow = 'c'
)

// DB holds the scripts and the confirmed transactions of trusted wallets, beside a node that prunes. It may have
// the only copy of those, so it is a database apart from the index, and nothing is ever deleted from it. It is made
// by the first write. It is safe for concurrent use, also after Close.
type DB struct {
	dir     string
	options *grocksdb.Options
	read    *grocksdb.ReadOptions

	mu     sync.RWMutex // held exclusively only to make or close db
	db     *grocksdb.DB
	closed bool
}

// Open writes nothing unless there is one already. It must be closed before the index is.
func Open(index Index) (*DB, error) {
	options, err := index.SideOptions(2*size.MiB, 32)
	if err != nil {
		return nil, err
	}
	w := &DB{dir: filepath.Join(index.DataDir(), dirName), options: options, read: grocksdb.NewDefaultReadOptions()}
	if _, err := os.Stat(w.dir); errors.Is(err, fs.ErrNotExist) {
		return w, nil
	}
	w.db, err = grocksdb.OpenDb(options, w.dir)
	if err != nil {
		w.Close()
		return nil, w.explain(rocks.ClassifyOpen(err))
	}
	return w, nil
}

// explain keeps damage here from passing for damage to the index.
func (w *DB) explain(err error) error {
	if err == nil || disk.IsFull(err) {
		return err
	}
	cause := strings.TrimPrefix(err.Error(), rocks.ErrDamaged.Error()+": ")
	const cure = "check the disk, and put a backup in its place or move it away"
	return fmt.Errorf("%s cannot be used (%s); %s", w.dir, cause, cure)
}

// Close saves what is only in memory.
func (w *DB) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.db != nil {
		w.db.Close()
	}
	w.read.Destroy()
	w.options.Destroy()
	w.db = nil
	w.closed = true
}

// Exists reports whether anything has ever been written.
func (w *DB) Exists() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.db != nil
}

// create builds the database aside, so that a kill cannot leave half of one.
func (w *DB) create() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.db != nil || w.closed {
		return nil
	}
	draft := w.dir + ".new"
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	w.options.SetCreateIfMissing(true)
	empty, err := grocksdb.OpenDb(w.options, draft)
	if err != nil {
		return rocks.Classify(err)
	}
	empty.Close()
	if err := disk.Rename(draft, w.dir); err != nil {
		return err
	}
	w.db, err = grocksdb.OpenDb(w.options, w.dir)
	return rocks.Classify(err)
}

// durability says whether a write must outlast a power cut.
type durability bool

const (
	unsynced durability = false
	durable  durability = true
)

func (w *DB) write(d durability, fill func(*grocksdb.WriteBatch)) error {
	if err := disk.Need(filepath.Dir(w.dir), rocks.Reserve); err != nil {
		return err
	}
	if !w.Exists() {
		if err := w.create(); err != nil {
			return w.explain(err)
		}
	}
	rows := grocksdb.NewWriteBatch()
	defer rows.Destroy()
	fill(rows)
	options := rocks.NewWriteOptions()
	defer options.Destroy()
	options.SetSync(d == durable)

	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.closed {
		return fs.ErrClosed
	}
	return w.explain(rocks.OutlastStall(w.dir, func() error { return w.db.Write(options, rows) }))
}

func (w *DB) get(key []byte) ([]byte, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.db == nil {
		return nil, nil
	}
	row, err := w.db.GetBytes(w.read, key)
	return row, w.explain(rocks.Classify(err))
}

func txKey(at chain.TxLocation) []byte {
	return slices.Concat([]byte{txRow}, at.ID[:], at.Block[:])
}

// Tx gives the bytes that were put for a location, or nil.
func (w *DB) Tx(at chain.TxLocation) ([]byte, error) { return w.get(txKey(at)) }

// PutTxs keeps those of the transactions that are at the locations. They outlast a kill, but not yet a power cut.
func (w *DB) PutTxs(locations []chain.TxLocation, txs map[chain.TxID]*chain.Tx) error {
	return w.write(unsynced, func(rows *grocksdb.WriteBatch) {
		for _, at := range locations {
			if tx := txs[at.ID]; tx != nil {
				rows.Put(txKey(at), tx.Raw)
			}
		}
	})
}

// ScriptState says how much of a script's history a DB has.
type ScriptState byte

// The states.
const (
	NewScript   ScriptState = newRow    // perhaps none
	SavedScript ScriptState = scriptRow // what the node had of it, through the Cursor
)

func (s ScriptState) key(id shortid.ScriptID) []byte { return append([]byte{byte(s)}, id[:]...) }

// AddScripts takes those that are not yet saved as new.
func (w *DB) AddScripts(ids []shortid.ScriptID) error {
	var unknown []shortid.ScriptID
	for _, id := range ids {
		row, err := w.get(SavedScript.key(id))
		if err != nil {
			return err
		}
		if row == nil {
			unknown = append(unknown, id)
		}
	}
	if unknown == nil {
		return nil
	}
	return w.write(durable, func(rows *grocksdb.WriteBatch) {
		for _, id := range unknown {
			rows.Put(NewScript.key(id), []byte{1})
		}
	})
}

// MarkSaved ends the newness of scripts. It and all earlier writes outlast a power cut.
func (w *DB) MarkSaved(ids []shortid.ScriptID) error {
	return w.write(durable, func(rows *grocksdb.WriteBatch) {
		for _, id := range ids {
			rows.Delete(NewScript.key(id))
			rows.Put(SavedScript.key(id), []byte{1})
		}
	})
}

// Scripts gives the scripts in a state, some at a time. The loop's body may write.
func (w *DB) Scripts(state ScriptState) iter.Seq2[[]shortid.ScriptID, error] {
	return func(yield func([]shortid.ScriptID, error) bool) {
		for from := []byte{byte(state)}; ; {
			ids, err := w.scriptsFrom(from)
			if (len(ids) == 0 && err == nil) || !yield(ids, err) || err != nil {
				return
			}
			from = append(state.key(ids[len(ids)-1]), 0)
		}
	}
}

func (w *DB) scriptsFrom(key []byte) (ids []shortid.ScriptID, err error) {
	const atOnce = 1000
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.db == nil {
		return nil, nil
	}
	rows := w.db.NewIterator(w.read)
	defer rows.Close()
	for rows.Seek(key); rows.ValidForPrefix(key[:1]) && len(ids) < atOnce; rows.Next() {
		var id shortid.ScriptID
		copy(id[:], rows.Key().Data()[1:])
		ids = append(ids, id)
	}
	return ids, w.explain(rocks.Classify(rows.Err()))
}

// Cursor is the last block whose transactions were saved for the scripts that are not new. It is zero at first.
func (w *DB) Cursor() (block chain.BlockHash, err error) {
	row, err := w.get([]byte{cursorRow})
	copy(block[:], row)
	return block, err
}

// SetCursor outlasts a power cut, and so do all earlier writes.
func (w *DB) SetCursor(block chain.BlockHash) error {
	return w.write(durable, func(rows *grocksdb.WriteBatch) { rows.Put([]byte{cursorRow}, block[:]) })
}
