package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/shortid"
	"electrod/store/elastic"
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
	found, err := judge(dir, o.steps)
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
	b := d.newBatch()
	defer b.destroy()
	id := identity{genesis.Hash, shortid.NewKey()}
	b.putFixed(formatKey, FormatVersion)
	b.putMigration(migrationCursor{Step: uint32(len(o.steps))})
	b.putIdentity(id)
	b.putBlock(genesis, 0, 0, &id.Key) // its output can never be spent and is not indexed
	for shard := range Shards {
		b.putSegment(&elastic.Segment{Start: shardStart(shard)})
	}
	b.putFixed(stateKey, state{Tip: Tip{Hash: genesis.Hash, Next: 1}, UndoFrom: 1})
	b.put(metaFamily, resumeStateKey, NotStarted)
	b.touchAll()
	b.stamp(nil)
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
func newStoreOn(d *database, found findings, dataDir string, o Options) (*Store, error) {
	s := &Store{
		database:    d,
		identity:    found.identity,
		dataDir:     dataDir,
		optional:    o.optional,
		txids:       newTxidCache(o.TxidCache),
		repairs:     repairs{wake: make(chan struct{}, 1), logging: rate.Sometimes{Interval: time.Minute}},
		segmentKeys: o.SegmentKeys,
		readWorkers: semaphore.NewWeighted(mostReadWorkers),
		stamps:      found.stamps,
	}
	s.filters = elastic.New(o.FilterPolicy, o.FilterMemory, s.loadUnit)
	r := d.newReader()
	first, err := r.readContents()
	if err == nil {
		err = r.readCoverage(&first, o.optional, found.unsound)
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

func (s *Store) bringUpToDate(ctx context.Context, found findings, o Options) error {
	if err := s.migrate(ctx, found, o); err != nil {
		return err
	}
	if err := s.arrangeOptional(o); err != nil {
		return err
	}
	return s.catchUpFromHeaders(ctx)
}
