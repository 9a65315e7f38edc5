package store

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/store/elastic"
)

// FoldOptions say when and how fast to fold.
type FoldOptions struct {
	// A fold rewrites nearly every page, so one starts only when the blocks
	// without undo records hold Share as many transactions as those already
	// folded, and at least Least.
	Share float64
	Least chain.TxNum
	Rate  size.Bytes // read and written each second; 0 for no limit
}

// FoldDue reports whether Fold has work.
func (s *Store) FoldDue(o FoldOptions) bool {
	snap := s.Snapshot()
	defer snap.Release()
	if snap.resumeState != nil || snap.Folded < snap.Packed {
		return snap.resumeState == nil
	}
	folded := snap.blocks[snap.Folded+1]
	waiting := snap.blocks[max(snap.UndoFrom, snap.Folded+1)] - folded
	return waiting > 0 && waiting >= o.Least && float64(waiting) >= o.Share*float64(folded)
}

// Fold runs or resumes a fold that moves recent rows into pages, so that an index
// that has run for years is as small and quick as a fresh one. No answer changes.
// It may run beside Apply and Rollback, but not beside itself.
func (s *Store) Fold(ctx context.Context, o FoldOptions) error {
	var position uint8
	if err := s.change(unsynced, func(_ *Snapshot, _ batch, next *contents) error {
		if next.Folded == next.Packed {
			next.Packed, next.FoldShard = max(next.Packed, next.UndoFrom-1), 0
		}
		position = next.FoldShard
		return nil
	}); err != nil {
		return err
	}
	pace := func(work size.Bytes, err error) error {
		if err != nil || o.Rate == 0 {
			return errors.Join(err, ctx.Err())
		}
		select {
		case <-time.After(time.Duration(float64(work) / float64(o.Rate) * float64(time.Second))):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	for shard := int(position); shard < Shards; shard++ {
		if err := s.foldShard(ctx, shard, pace); err != nil {
			return err
		}
		if err := s.change(unsynced, func(_ *Snapshot, _ batch, next *contents) error {
			if next.FoldShard++; next.FoldShard == Shards {
				next.Folded = next.Packed
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return s.compact(ctx, nil, nil, undoFamily, metaFamily)
}

// foldShard commits after every segment. After a restart it passes over those
// that are done, which have no recent rows left.
func (s *Store) foldShard(ctx context.Context, shard int, pace func(size.Bytes, error) error) error {
	first := shardStart(shard)
	whole := idRange{first, first | math.MaxUint64>>ShardBits}
	for _, step := range []func(idRange) (last elastic.Prefix, work size.Bytes, err error){s.foldSegment, s.foldTxids} {
		for left, done := whole, false; !done; {
			last, work, err := step(left)
			if err := pace(work, err); err != nil {
				return err
			}
			left.first, done = last+1, last == whole.last
		}
	}
	// Give back the space of what was deleted, in the fold and by spending.
	for _, a := range []area{scriptPostings.packed, scriptPostings.recent, txidPostings.packed, txidPostings.recent, {coinsFamily, ""}, {filtersFamily, string(unitTag)}} {
		if err := s.compact(ctx, appendPrefix([]byte(a.tag), whole.first)[:len(a.tag)+1], append(appendPrefix([]byte(a.tag), whole.last), 0xff), a.family); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) compact(ctx context.Context, start, limit []byte, families ...family) error {
	if err := disk.Need(s.dataDir, reserve); err != nil {
		return err
	}
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		s.db.DisableManualCompaction()
		close(stopped)
	})
	s.filterFamily.RLock()
	for _, f := range families {
		s.db.CompactRangeCF(s.families[f], grocksdb.Range{Start: start, Limit: limit})
	}
	s.filterFamily.RUnlock()
	if !stop() {
		<-stopped
		s.db.EnableManualCompaction()
	}
	// A compaction starts with a flush, from which RocksDB 7.8 can leave out a family that is being written.
	return errors.Join(s.flushCommits(), ctx.Err())
}
