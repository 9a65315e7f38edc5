package store

import (
	"github.com/linxGnu/grocksdb"

	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

// batch is a set of changes that takes effect whole or not at all.
type batch struct {
	*database
	rows    *grocksdb.WriteBatch
	touched *familySet
}

func (d *database) newBatch() batch { return batch{d, grocksdb.NewWriteBatch(), new(familySet)} }

func (b batch) put(f family, key, value []byte) {
	b.touched[f] = true
	b.rows.PutCF(b.families[f], key, value)
}

func (b batch) delete(f family, key []byte) {
	b.touched[f] = true
	b.rows.DeleteCF(b.families[f], key)
}

func (b batch) size() size.Bytes { return size.Bytes(len(b.rows.Data())) }

func (b batch) destroy() { b.rows.Destroy() }

// durability says what a write must outlast.
type durability int

const (
	// unsynced is lost with the log, together with all later writes, which leaves an earlier, whole state.
	unsynced durability = iota
	// durable outlasts a power cut, and as a commit also the loss of the log. It is for
	// a commit that counts on ingested tables, or after which its inputs are deleted.
	durable
	// unlogged exists only in memory until the next flush.
	unlogged
)

// write does not stamp the batch, so by itself it is only for hints. All else goes through commit.
func (b batch) write(d durability) error {
	opts := rocks.NewWriteOptions()
	defer opts.Destroy()
	opts.SetSync(d == durable)
	opts.DisableWAL(d == unlogged)
	return rocks.OutlastStall(b.db.Name(), func() error { return b.db.Write(opts, b.rows) })
}

// flush moves every family's rows from memory into tables, in one atomic step. No commit may
// run meanwhile, since RocksDB 7.8 chooses the families before it stops other writers.
func (d *database) flush() error { return rocks.Classify(rocks.Flush(d.db, d.handles())) }
