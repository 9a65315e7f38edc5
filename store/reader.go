package store

import (
	"sync"
	"time"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

// reader reads one RocksDB snapshot. It is safe for concurrent use.
type reader struct {
	*database
	snapshot  *grocksdb.Snapshot
	inOrder   readMode // iterators cross IDs, ignoring Bloom filters
	uncached  readMode // likewise, and what is read is not cached
	readAhead readMode // likewise, in large reads
	oneID     readMode // in a filtered family, iterators end with the ID they sought

	mu   sync.Mutex
	idle map[iteratorKind][]*grocksdb.Iterator // making one costs more than seeking it
}

type readMode = *grocksdb.ReadOptions

// readAheadSize is large enough that a slow disk spends most of its time on the bytes.
const readAheadSize = 512 * size.KiB

type iteratorKind struct {
	family family
	how    readMode
}

func (d *database) newReader() *reader {
	r := &reader{database: d, snapshot: d.db.NewSnapshot(), idle: map[iteratorKind][]*grocksdb.Iterator{}}
	r.inOrder = newReadOptions(r.snapshot)
	r.inOrder.SetTotalOrderSeek(true)
	r.uncached = newReadOptions(r.snapshot)
	r.uncached.SetTotalOrderSeek(true)
	r.uncached.SetFillCache(false)
	r.readAhead = newReadOptions(r.snapshot)
	r.readAhead.SetTotalOrderSeek(true)
	r.readAhead.SetFillCache(false)
	r.readAhead.SetReadaheadSize(uint64(readAheadSize))
	r.oneID = newReadOptions(r.snapshot)
	r.oneID.SetPrefixSameAsStart(true)
	return r
}

func newReadOptions(snapshot *grocksdb.Snapshot) *grocksdb.ReadOptions {
	how := grocksdb.NewDefaultReadOptions()
	how.SetSnapshot(snapshot)
	how.SetIterateUpperBound(stampPrefix)
	// The store deletes no ranges, and must not start to. While it looks for range
	// deletions, RocksDB 7.8 passes over a table whose first block fails its
	// checksum without an error, which would show a used address as empty.
	how.SetIgnoreRangeDeletions(true)
	return how
}

func (r *reader) release() {
	for _, iterators := range r.idle {
		for _, it := range iterators {
			it.Close()
		}
	}
	r.inOrder.Destroy()
	r.uncached.Destroy()
	r.readAhead.Destroy()
	r.oneID.Destroy()
	r.db.ReleaseSnapshot(r.snapshot)
}

// get passes a row's value to use, during which alone it is valid. No row is
// empty, so an absent one is passed as nil.
func (r *reader) get(f family, key []byte, use func(value []byte) error) error {
	start := time.Now()
	value, err := r.db.GetPinnedCF(r.oneID, r.families[f], key)
	r.coldness.note(start)
	if err != nil {
		return rocks.Classify(err)
	}
	defer value.Destroy()
	return use(value.Data())
}

// holds reports whether there is a row under key.
func (r *reader) holds(f family, key []byte) (found bool, err error) {
	err = r.get(f, key, func(row []byte) error {
		found = row != nil
		return nil
	})
	return found, err
}

// rowVisitor takes a key and a value that are valid only during the call.
type rowVisitor func(key, value []byte) (more bool, err error)

// scan visits rows from start on, for as long as visit wants more.
func (r *reader) scan(f family, how readMode, start []byte, visit rowVisitor) error {
	kind := iteratorKind{f, how}
	it := r.takeIterator(kind)
	failed := false
	defer func() {
		if failed || how == r.readAhead { // that kind holds large buffers
			it.Close()
		} else {
			r.keepIterator(kind, it)
		}
	}()
	began := time.Now()
	it.Seek(start)
	r.coldness.note(began)
	for ; it.Valid(); it.Next() {
		more, err := visit(it.Key().Data(), it.Value().Data())
		if !more || err != nil {
			return err
		}
	}
	err := it.Err() // an iterator also ends at a failed read
	failed = err != nil
	return rocks.Classify(err)
}

// eachKeyInShard reads ahead through a shard of a family whose keys start with IDs.
func (r *reader) eachKeyInShard(f family, shard int, visit func(key, value []byte) error) error {
	return r.scan(f, r.readAhead, shardStart(shard), func(key, value []byte) (bool, error) {
		if shardOfKey(key) != shard {
			return false, nil
		}
		return true, visit(key, value)
	})
}

func (r *reader) takeIterator(kind iteratorKind) *grocksdb.Iterator {
	r.mu.Lock()
	defer r.mu.Unlock()
	idle := r.idle[kind]
	if len(idle) == 0 {
		return r.db.NewIteratorCF(kind.how, r.families[kind.family])
	}
	r.idle[kind] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (r *reader) keepIterator(kind iteratorKind, it *grocksdb.Iterator) {
	const most = mostReadWorkers
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.idle[kind]) < most {
		r.idle[kind] = append(r.idle[kind], it)
	} else {
		it.Close()
	}
}
