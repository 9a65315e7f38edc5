package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/semaphore"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/shortid"
)

// Open is OpenContext without a way to interrupt a migration.
func Open(dataDir string, genesis *chain.Block, o Options) (*Store, error) {
	return OpenContext(context.Background(), dataDir, genesis, o)
}

// OpenContext opens the index in dataDir, and brings it to this build's format. If there
// is none it makes one that holds the genesis block and awaits its first sync.
//
// Without a genesis block it only opens an index that exists, as it is, for a Checkpoint.
func OpenContext(ctx context.Context, dataDir string, genesis *chain.Block, o Options) (*Store, error) {
	o = o.withDefaults()
	if err := prepare(dataDir, genesis, o); err != nil {
		return nil, err
	}
	d, found, err := openExamined(Dir(dataDir), o, readWrite)
	if err != nil {
		return nil, err
	}
	s, err := newStoreOn(d, found, dataDir, o)
	if err != nil || genesis == nil {
		return s, err
	}
	if err := s.bringUpToDate(ctx, found, o); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// prepare leaves an index that is safe to open for writing, and an empty staging directory.
// It changes nothing if it refuses the index.
func prepare(dataDir string, genesis *chain.Block, o Options) error {
	dir := Dir(dataDir)
	found, err := preflight(dir, o.steps)
	isNew := errors.Is(err, fs.ErrNotExist) && genesis != nil
	if err != nil && !isNew {
		return err
	}
	staging := filepath.Join(dataDir, stagingDir)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return err
	}
	if isNew {
		// Built aside, so that a kill cannot leave an index without its first rows.
		draft := filepath.Join(staging, indexDir)
		if err := initialise(draft, genesis, o); err != nil {
			return err
		}
		return disk.Rename(draft, dir)
	}
	if found.logFault != nil {
		o.Log.Warn("the index's write-ahead log is damaged; going on without it, and catching up",
			"height", found.Tip.Height, "reason", found.logFault)
		return removeLogs(dir)
	}
	return nil
}

func initialise(dir string, genesis *chain.Block, o Options) error {
	d, err := openDatabase(dir, o, create)
	if err != nil {
		return err
	}
	defer d.close()
	// The stamps get tables of their own. One that ran from the genesis block's rows
	// to a stamp would overlap all that the first sync ingests, and have it compacted.
	err = d.writeFirstRows(func(b batch) {
		b.putFixed(formatKey, FormatVersion)
		b.putMigration(migrationCursor{Step: uint32(len(o.steps))})
		b.putIdentity(identity{genesis.Hash, shortid.NewKey()})
		b.putBlock(genesis, 0, 0) // its output can never be spent and is not indexed
		b.putFixed(stateKey, state{Tip: Tip{Hash: genesis.Hash, Next: 1}, UndoFrom: 1})
		b.putFixed(tiersKey, new([Shards]shardTiers))
		b.put(metaFamily, resumeStateKey, NotStarted)
	})
	if err != nil {
		return err
	}
	return d.writeFirstRows(func(b batch) {
		b.touchAll()
		b.stamp(nil)
	})
}

func (d *database) writeFirstRows(fill func(batch)) error {
	b := d.newBatch()
	defer b.destroy()
	fill(b)
	if err := b.write(unlogged); err != nil {
		return err
	}
	return d.flush()
}

// touchAll has b stamp every family that there is.
func (b batch) touchAll() {
	for f := range familyCount {
		b.touched[f] = b.has(f)
	}
}

// newStoreOn takes d over, and closes it if it fails.
func newStoreOn(d *database, found indexInfo, dataDir string, o Options) (*Store, error) {
	s := &Store{
		database:    d,
		identity:    found.identity,
		dataDir:     dataDir,
		optional:    o.optional,
		txs:         newTxCache(o.TxidCache),
		filters:     newFilters(o),
		segmentKeys: o.SegmentKeys,
		readWorkers: semaphore.NewWeighted(mostReadWorkers),
		stamps:      found.stamps,
		tierUsers:   map[*tiers]int{},
	}
	first, err := s.readStart(found)
	if err != nil {
		d.close()
		return nil, err
	}
	s.lastGeneration.Store(uint32(slices.Max(first.tiers.generations())))
	s.publish(first)
	return s, nil
}

// readStart gives the first snapshot's contents, and notes what the genesis block says.
func (s *Store) readStart(found indexInfo) (contents, error) {
	r := s.newReader()
	defer r.release()
	first, err := r.readContents(found.Format)
	if err != nil {
		return first, err
	}
	if err := r.readCoverage(&first, s.optional, found.needsRebuild); err != nil {
		return first, err
	}
	mainnet, err := chain.Mainnet.Genesis()
	if err != nil {
		return first, err
	}
	s.isMainnet = s.Genesis() == mainnet.Hash
	err = r.eachHeader(0, 1, func(h *chain.Header, _ chain.TxNum) { s.genesisTx = chain.TxID(h.MerkleRoot()) })
	return first, err
}

func (s *Store) bringUpToDate(ctx context.Context, found indexInfo, o Options) error {
	if err := s.migrator().migrate(ctx, found, o); err != nil {
		return err
	}
	if err := s.optionals().arrange(o); err != nil {
		return err
	}
	return s.optionals().catchUpFromHeaders(ctx)
}
