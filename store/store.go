// Package store is the index on disk, and the only user of RocksDB.
//
// One goroutine at a time changes the chain, through Apply, Rollback or the
// loaders of the first sync. Fold and RunFilters may run beside it, and any
// number read through Snapshots.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store/elastic"
)

// Names inside the data directory.
const (
	indexDir   = "index"
	stagingDir = "staging" // what is being written and not yet part of the index
)

// Dir is where in dataDir the index is.
func Dir(dataDir string) string { return filepath.Join(dataDir, indexDir) }

// reserve is the free space below which the store stops writing, so that
// RocksDB's own flushes seldom meet a full disk.
const reserve = 16 * size.MiB

// Store is an open index. The caller must hold the data directory's lock.
type Store struct {
	*database
	identity
	dataDir string

	txids       txidCache
	filters     *elastic.Filters
	repairs     repairs
	segmentKeys int
	readWorkers *semaphore.Weighted

	// These are taken in this order, and the filters' own lock after segmenting.
	segmenting   sync.Mutex   // held while a segment is rewritten
	filterFamily sync.RWMutex // held to use that family's handle, or exclusively to replace it
	writing      sync.Mutex   // held from a change's first read to its commit

	mu      sync.Mutex
	current *Snapshot
	readers sync.WaitGroup // unreleased snapshots
}

// Open opens the index in dataDir. If there is none it makes one that holds the
// genesis block and awaits its first sync.
func Open(dataDir string, genesis *chain.Block, o Options) (*Store, error) {
	staging := filepath.Join(dataDir, stagingDir)
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o700)); err != nil {
		return nil, err
	}
	dir := Dir(dataDir)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		// Built aside, so that a kill cannot leave an index without its first rows.
		draft := filepath.Join(staging, indexDir)
		if err := initialise(draft, genesis, o); err != nil {
			return nil, err
		}
		if err := disk.Rename(draft, dir); err != nil {
			return nil, err
		}
	}
	return open(dataDir, o, readWrite)
}

func initialise(dir string, genesis *chain.Block, o Options) error {
	d, err := openDatabase(dir, o, create)
	if err != nil {
		return err
	}
	defer d.close()
	b := d.newBatch()
	defer b.destroy()
	id := identity{genesis.Hash, shortid.NewKey()}
	st := state{Tip: Tip{Hash: genesis.Hash, Next: 1}, UndoFrom: 1}
	b.putIdentity(id)
	b.putBlock(genesis, 0, 0, &id.Key) // its output can never be spent and is not indexed
	for shard := range Shards {
		b.putSegment(&elastic.Segment{Start: shardStart(shard)})
	}
	b.putState(st, nil)
	b.putState(st, NotStarted)
	return b.write(synced)
}

func open(dataDir string, o Options, mode openMode) (*Store, error) {
	dir := Dir(dataDir)
	d, err := openDatabase(dir, o, mode)
	if err != nil {
		return nil, fmt.Errorf("opening the index in %s: %w", dir, err)
	}
	s := &Store{
		database: d, dataDir: dataDir, txids: newTxidCache(o.TxidCache), segmentKeys: cmp.Or(o.SegmentKeys, usualSegmentKeys),
		readWorkers: semaphore.NewWeighted(mostReadWorkers),
		repairs:     repairs{wake: make(chan struct{}, 1), logging: rate.Sometimes{Interval: time.Minute}},
	}
	s.filters = elastic.New(cmp.Or(o.FilterPolicy, elastic.Off), o.FilterMemory, s.loadUnit)
	r := d.newReader()
	var first contents
	if s.identity, err = r.readIdentity(dir); err == nil {
		first, err = r.readContents()
	}
	r.release()
	if err != nil {
		d.close()
		return nil, err
	}
	s.publish(first)
	s.adoptSegments(first.segments)
	return s, nil
}

func (s *Store) adoptSegments(table *segmentTable) {
	if table != nil {
		s.filters.Replace(nil, slices.Concat(table[:]...))
	}
}

// Close waits until every Snapshot is released, since a read of a closed
// database crashes the process.
func (s *Store) Close() {
	s.current.Release()
	s.readers.Wait()
	s.close()
}

// Genesis identifies the index's network.
func (s *Store) Genesis() chain.BlockHash { return s.identity.Genesis }

// Key makes the index's short IDs.
func (s *Store) Key() *shortid.Key { return &s.identity.Key }

// FamilySizes gives the size of each column family's table files.
func (s *Store) FamilySizes() map[string]size.Bytes {
	s.filterFamily.RLock()
	defer s.filterFamily.RUnlock()
	sizes := map[string]size.Bytes{}
	for f, name := range familyNames {
		length, _ := strconv.ParseInt(s.db.GetPropertyCF("rocksdb.total-sst-files-size", s.families[f]), 10, 64) // 0 if RocksDB cannot say
		sizes[name] = size.Bytes(length)
	}
	return sizes
}

// SetCache resizes the block cache.
func (s *Store) SetCache(length size.Bytes) { s.cache.SetCapacity(uint64(length)) }

// Snapshot pins the index as last committed. The caller must release it.
func (s *Store) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current.Retain()
}

// Tip is the last block committed.
func (s *Store) Tip() Tip {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current.Tip()
}

// change runs edit on the current snapshot and commits its batch together with
// the contents as edit left them.
func (s *Store) change(d durability, edit func(from *Snapshot, b batch, next *contents) error) error {
	b := s.newBatch()
	defer b.destroy()
	return s.commit(b, d, func(from *Snapshot, next *contents) error { return edit(from, b, next) })
}

func (s *Store) commit(b batch, d durability, edit func(from *Snapshot, next *contents) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	from := s.Snapshot()
	defer from.Release()
	next := from.contents
	if err := edit(from, &next); err != nil {
		return err
	}
	if from.progress != nil && next.progress == nil {
		b.delete(metaFamily, progressKey)
	}
	b.putState(next.state, next.progress)
	if err := disk.Need(s.dataDir, reserve+size.Bytes(len(b.rows.Data()))); err != nil {
		return err
	}
	if err := b.write(d); err != nil {
		return err
	}
	s.publish(next)
	return nil
}

func (s *Store) publish(c contents) {
	s.readers.Add(1)
	next := &Snapshot{reader: s.newReader(), contents: c, store: s}
	next.refs.Store(1)
	s.mu.Lock()
	previous := s.current
	s.current = next
	s.mu.Unlock()
	if previous != nil {
		previous.Release()
	}
}
