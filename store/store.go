// Package store is the index on disk, and the only user of RocksDB.
//
// One goroutine at a time changes the chain, through Apply, Rollback or the
// loaders of the first sync. Fold and RunFilters may run beside it, and any
// number read through Snapshots.
package store

import (
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"

	"electrod/internal/chain"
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
	dataDir  string
	optional []optionalIndex

	txids       txidCache
	filters     *elastic.Filters
	repairs     repairs
	segmentKeys int
	readWorkers *semaphore.Weighted

	// These are taken in this order, and the filters' own lock after segmenting.
	segmenting   sync.Mutex   // held while a segment is rewritten
	filterFamily sync.RWMutex // held to use that family's handle, or exclusively to replace it
	writing      sync.Mutex   // held from a change's first read to its commit

	stamps stamps // of the last commit, under writing; nil in format 1

	mu      sync.Mutex
	current *Snapshot
	readers sync.WaitGroup // unreleased snapshots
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
		if !s.has(family(f)) {
			continue
		}
		text := s.db.GetPropertyCF("rocksdb.total-sst-files-size", s.families[f])
		total, _ := strconv.ParseInt(text, 10, 64) // 0 if RocksDB cannot say
		sizes[name] = size.Bytes(total)
	}
	return sizes
}

// SetCache resizes the block cache.
func (s *Store) SetCache(capacity size.Bytes) { s.cache.SetCapacity(uint64(capacity)) }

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
