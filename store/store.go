// Package store is the index on disk, and the only user of RocksDB.
//
// One goroutine at a time changes the chain, through Apply, Rollback or the
// loaders of the first sync. Fold and RunFilters may run beside it, and any
// number read through Snapshots.
package store

import (
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
)

// Names inside the data directory.
const (
	indexDir   = "index"
	stagingDir = "staging" // what is being written and not yet part of the index
)

// Dir is where in dataDir the index is.
func Dir(dataDir string) string { return filepath.Join(dataDir, indexDir) }

// Store is an open index. The caller must hold the data directory's lock.
type Store struct {
	*database
	identity
	dataDir  string
	optional []optionalIndex

	genesisTx chain.TxID // which no page or recent row lists
	isMainnet bool

	txs         txCache
	filters     *filters
	segmentKeys int
	readWorkers *semaphore.Weighted

	lastGeneration atomic.Uint32

	// folding is taken before writing. Until a fold's commit, its new tables would pass for unused ones.
	folding sync.Mutex

	writing         sync.Mutex   // held from a change's first read to its commit, and for the next three
	stamps          stamps       // of the last commit; nil in format 1
	foldEnd         chain.TxNum  // up to which the running fold goes; a rollback lowers it
	keptGenerations []generation // when tables were last removed

	mu        sync.Mutex // taken after writing
	current   *Snapshot
	tierUsers map[*tiers]int // counts the unreleased snapshots that have each
	readers   sync.WaitGroup // unreleased snapshots
}

// forget is for a snapshot that has been released.
func (s *Store) forget(snap *Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tierUsers[snap.tiers]--
	if s.tierUsers[snap.tiers] == 0 {
		delete(s.tierUsers, snap.tiers)
	}
	s.readers.Done()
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
	sizes := map[string]size.Bytes{}
	for f := range familyCount {
		if s.has(f) {
			sizes[familyNames[f]] = s.familySize(f)
		}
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
