package store

import (
	"strings"
	"time"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/internal/wait"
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
	opts := newWriteOptions()
	defer opts.Destroy()
	opts.SetSync(d == durable)
	opts.DisableWAL(d == unlogged)
	return outlastStall(b.db.Name(), func() error { return b.db.Write(opts, b.rows) })
}

// newWriteOptions are for use with outlastStall.
func newWriteOptions() *grocksdb.WriteOptions {
	opts := grocksdb.NewDefaultWriteOptions()
	opts.SetNoSlowdown(true)
	return opts
}

// outlastStall repeats a write for as long as RocksDB holds writes back to let its
// flushes and compactions catch up. The waiting is done here because a writer that
// waits inside RocksDB (9.10 and 11.8) blocks its recovery from a full disk, and so waits for ever.
func outlastStall(dir string, write func() error) error {
	backoff := wait.Backoff{First: time.Millisecond, Longest: 50 * time.Millisecond}
	for {
		err := write()
		if err == nil || !strings.Contains(err.Error(), "Write stall") {
			return classify(err)
		}
		if err := disk.Need(dir, reserve); err != nil {
			return err
		}
		time.Sleep(backoff.Next())
	}
}

// flush moves every family's rows from memory into tables, in one atomic step. No commit may
// run meanwhile, since RocksDB 7.8 chooses the families before it stops other writers.
func (d *database) flush() error { return classify(rocks.Flush(d.db, d.handles())) }
