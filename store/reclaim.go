package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/store/internal/page"
	"electrod/store/internal/rocks"
)

// A fold leaves old tables and recent rows behind. Both are removed in ways that write next to nothing,
// but that take no notice of RocksDB's snapshots. So each waits until no Snapshot can read it.

// Reclaim gives back the disk space that a fold could not, because a Snapshot from before it was
// still held. It does nothing if there is none.
func (s *Store) Reclaim(ctx context.Context, rate size.Bytes) error {
	s.folding.Lock()
	defer s.folding.Unlock()
	return s.reclaimer().reclaim(&pacer{ctx: ctx, rate: rate})
}

// reclaimer frees the disk that folds have made needless.
type reclaimer struct{ store *Store }

func (s *Store) reclaimer() reclaimer { return reclaimer{s} }

func (r reclaimer) reclaim(pace *pacer) error {
	if err := r.removeUnusedTables(); err != nil {
		return err
	}
	below, err := r.releaseRecentRows()
	if below == 0 || err != nil {
		return err
	}
	if err := r.store.compact(pace, recentFamily, recentTxidsFamily, undoFamily); err != nil {
		return err
	}
	return r.store.change(unsynced, func(_ *Snapshot, _ batch, next *contents) error {
		folded, _ := next.tiers.foldedRange()
		next.Reclaimed = min(below, folded)
		next.recent = nil // most of its scripts have gone
		return nil
	})
}

// tiersInUse are those of the snapshots that are held.
func (r reclaimer) tiersInUse() []*tiers {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	return slices.Collect(maps.Keys(r.store.tierUsers))
}

// removeUnusedTables deletes the files of every generation that no snapshot names.
func (r reclaimer) removeUnusedTables() error {
	r.store.writing.Lock()
	defer r.store.writing.Unlock()
	if r.store.current.resumeState != nil {
		return nil
	}
	kept := []generation{generationOf(stampPrefix)}
	for _, t := range r.tiersInUse() {
		kept = append(kept, t.generations()...)
	}
	slices.Sort(kept)
	kept = slices.Compact(kept)
	if slices.Equal(kept, r.store.keptGenerations) {
		return nil
	}
	if r.store.hasOtherTables(kept) {
		if err := r.keepOnlyTables(kept); err != nil {
			return err
		}
	}
	r.store.keptGenerations = kept
	return nil
}

func (d *database) hasOtherTables(kept []generation) bool {
	return slices.ContainsFunc(d.db.GetLiveFilesMetaData(), func(file grocksdb.LiveFileMetadata) bool {
		return file.ColumnFamilyName == familyNames[pagesFamily] && !slices.Contains(kept, generationOf(file.SmallestKey))
	})
}

// keepOnlyTables takes generations in rising order. The caller holds s.writing.
func (r reclaimer) keepOnlyTables(kept []generation) error {
	// The commits that replaced the others must not be lost with the log.
	if err := r.store.flush(); err != nil {
		return err
	}
	var unused generation
	for _, g := range kept {
		if unused < g {
			if err := r.store.deleteFiles(pagesFamily, unused.key(), g.key()); err != nil {
				return err
			}
		}
		unused = g + 1
	}
	return nil
}

// deleteFiles removes the table files that lie wholly between two keys. Nothing may read there again.
func (d *database) deleteFiles(f family, start, limit []byte) error {
	return rocks.Classify(d.db.DeleteFileInRangeCF(d.families[f], grocksdb.Range{Start: start, Limit: limit}))
}

// releaseRecentRows lets compactions drop the rows that every snapshot has in pages.
// It gives the number that those are below, or 0 if there are no more than the last time.
func (r reclaimer) releaseRecentRows() (chain.TxNum, error) {
	r.store.writing.Lock()
	defer r.store.writing.Unlock()
	below := r.store.current.Tip().Next
	for _, t := range r.tiersInUse() {
		least, _ := t.foldedRange()
		below = min(below, least)
	}
	if r.store.current.resumeState != nil || below <= r.store.current.Reclaimed {
		return 0, nil
	}
	if err := r.store.flush(); err != nil {
		return 0, err
	}
	r.store.foldedRows.below.Store(uint64(below))
	return below, nil
}

// foldedRows is the compaction filter of the recent families. Deleting a month's rows one by one would write gigabytes.
type foldedRows struct {
	below atomic.Uint64 // rows of blocks from this number on are kept
}

// keepFrom is for a rollback, after which numbers are used again.
func (f *foldedRows) keepFrom(num chain.TxNum) { f.below.Store(min(f.below.Load(), uint64(num))) }

func (f *foldedRows) Filter(_ int, key, _ []byte) (remove bool, changed []byte) {
	isRow := len(key) > page.NumSize && len(key) < len(stampPrefix)
	return isRow && uint64(page.Num(key[len(key)-page.NumSize:])) < f.below.Load(), nil
}

func (*foldedRows) Name() string            { return "electrod.FoldedRows" }
func (*foldedRows) SetIgnoreSnapshots(bool) {}
func (*foldedRows) Destroy()                {}

// compactionStep is about how much is compacted between two pauses.
const compactionStep = 256 * size.MiB

// compact goes through families by the first byte of their keys, and pays for the files that came and went.
func (s *Store) compact(pace *pacer, families ...family) error {
	for _, f := range families {
		parts := min(int(s.familySize(f)/compactionStep)+1, 256)
		for part := range parts {
			start := []byte{byte(part * 256 / parts)}
			limit := append([]byte{byte((part+1)*256/parts - 1)}, stampPrefix...)
			before := s.fileSizes()
			if err := s.compactRange(pace.ctx, f, start, limit); err != nil {
				return err
			}
			if err := pace.spend(changedSize(before, s.fileSizes())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *database) fileSizes() map[string]size.Bytes {
	sizes := map[string]size.Bytes{}
	for _, file := range d.db.GetLiveFilesMetaData() {
		sizes[file.Name] = size.Bytes(file.Size)
	}
	return sizes
}

// changedSize counts a file that went as read. One that came counts as written, and as read and
// written once more, since a compaction may have passed its rows through a level on the way.
func changedSize(before, after map[string]size.Bytes) (total size.Bytes) {
	for name, length := range before {
		if _, stayed := after[name]; !stayed {
			total += length
		}
	}
	for name, length := range after {
		if _, old := before[name]; !old {
			total += 3 * length
		}
	}
	return total
}

func (s *Store) compactRange(ctx context.Context, f family, start, limit []byte) error {
	if err := disk.Need(s.dataDir, rocks.Reserve); err != nil {
		return err
	}
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		s.db.DisableManualCompaction()
		close(stopped)
	})
	err := rocks.CompactRange(s.db, s.families[f], start, limit)
	if !stop() {
		<-stopped
		s.db.EnableManualCompaction()
	}
	// A compaction starts with a flush, from which RocksDB 7.8 can leave out a family that is being written.
	return errors.Join(s.flushCommits(), cmp.Or(ctx.Err(), rocks.Classify(err)))
}
