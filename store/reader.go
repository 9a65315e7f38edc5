package store

import (
	"sync"

	"github.com/linxGnu/grocksdb"
)

// reader reads one RocksDB snapshot. It is safe for concurrent use.
type reader struct {
	*database
	snapshot *grocksdb.Snapshot
	inOrder  *grocksdb.ReadOptions // iterators cross IDs, ignoring Bloom filters
	sweeping *grocksdb.ReadOptions // likewise, and what is read is not cached
	oneID    *grocksdb.ReadOptions // in a filtered family, iterators end with the ID they sought

	mu   sync.Mutex
	idle map[iteratorKind][]*grocksdb.Iterator // making one costs more than seeking it
}

type iteratorKind struct {
	family family
	how    *grocksdb.ReadOptions
}

func (d *database) newReader() *reader {
	r := &reader{
		database: d, snapshot: d.db.NewSnapshot(), idle: map[iteratorKind][]*grocksdb.Iterator{},
		inOrder: grocksdb.NewDefaultReadOptions(), sweeping: grocksdb.NewDefaultReadOptions(), oneID: grocksdb.NewDefaultReadOptions(),
	}
	for _, how := range []*grocksdb.ReadOptions{r.inOrder, r.sweeping, r.oneID} {
		how.SetSnapshot(r.snapshot)
		// The store deletes no ranges, and must not start to. While it looks for range
		// deletions, RocksDB 7.8 passes over a table whose first block fails its
		// checksum without an error, which would show a used address as empty.
		how.SetIgnoreRangeDeletions(true)
	}
	r.inOrder.SetTotalOrderSeek(true)
	r.sweeping.SetTotalOrderSeek(true)
	r.sweeping.SetFillCache(false)
	r.oneID.SetPrefixSameAsStart(true)
	return r
}

func (r *reader) release() {
	for _, iterators := range r.idle {
		for _, it := range iterators {
			it.Close()
		}
	}
	r.inOrder.Destroy()
	r.sweeping.Destroy()
	r.oneID.Destroy()
	r.db.ReleaseSnapshot(r.snapshot)
}

// get passes a row's value to use, during which alone it is valid. No row is
// empty, so an absent one is passed as nil.
func (r *reader) get(f family, key []byte, use func(value []byte) error) error {
	return r.getWith(r.oneID, f, key, use)
}

func (r *reader) getWith(how *grocksdb.ReadOptions, f family, key []byte, use func(value []byte) error) error {
	value, err := r.db.GetPinnedCF(how, r.families[f], key)
	if err != nil {
		return classify(err)
	}
	defer value.Destroy()
	return use(value.Data())
}

// scan visits rows from start on, for as long as visit wants more. Keys and
// values are valid only during the call.
func (r *reader) scan(f family, how *grocksdb.ReadOptions, start []byte, visit func(key, value []byte) (more bool, err error)) error {
	kind := iteratorKind{f, how}
	it := r.takeIterator(kind)
	for it.Seek(start); it.Valid(); it.Next() {
		if more, err := visit(it.Key().Data(), it.Value().Data()); !more || err != nil {
			r.keepIterator(kind, it)
			return err
		}
	}
	if err := it.Err(); err != nil { // an iterator also ends at a failed read
		it.Close()
		return classify(err)
	}
	r.keepIterator(kind, it)
	return nil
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
	const most = 16
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.idle[kind]) < most {
		r.idle[kind] = append(r.idle[kind], it)
	} else {
		it.Close()
	}
}
