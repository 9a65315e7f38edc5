package store

import (
	"context"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

// FoldOptions say when and how fast to fold.
type FoldOptions struct {
	// A fold rewrites the young tier, so one starts only when the blocks without undo
	// records hold Share as many transactions as those already folded, and at least Least.
	Share float64
	Least chain.TxNum
	// MergeShare makes a fold a merge, which rewrites the base and leaves the young tier
	// empty, once that would hold this share as many transactions as the base.
	MergeShare float64
	Rate       size.Bytes // read and written each second; 0 for no limit
}

// foldTarget is the number up to which a fold would go.
func (c *contents) foldTarget() (target chain.TxNum, resumed bool) {
	least, most := c.tiers.foldedRange()
	if least < most {
		return most, true
	}
	return max(most, c.blocks[c.UndoFrom]), false
}

// FoldDue reports whether Fold has work.
func (s *Store) FoldDue(o FoldOptions) bool {
	snap := s.Snapshot()
	defer snap.Release()
	if snap.resumeState != nil {
		return false
	}
	target, resumed := snap.foldTarget()
	if resumed {
		return true
	}
	folded := snap.tiers.shards[0].folded()
	waiting := target - folded
	return waiting > 0 && waiting >= o.Least && float64(waiting) >= o.Share*float64(folded)
}

// Fold runs or resumes a fold, which moves recent rows into pages. No answer changes.
// It may run beside Apply and Rollback.
func (s *Store) Fold(ctx context.Context, o FoldOptions) error {
	return s.fold(o, &pacer{ctx: ctx, rate: o.Rate})
}

func (s *Store) fold(o FoldOptions, pace *pacer) error {
	s.folding.Lock()
	defer s.folding.Unlock()
	if err := s.beginFold(); err != nil {
		return err
	}
	merged := false
	for shard := range Shards {
		level, err := s.foldShard(shard, o.MergeShare, pace)
		if err != nil {
			return err
		}
		merged = merged || level == baseTier
		if err := s.reclaimer().removeUnusedTables(); err != nil {
			return err
		}
	}
	if err := s.reclaimer().reclaim(pace); err != nil {
		return err
	}
	if !merged {
		return nil
	}
	// Spent coins go too, so that an index that has run for years is as small and quick as a fresh one.
	return s.compact(pace, outpointsFamily, unspentFamily)
}

func (s *Store) beginFold() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.current.resumeState != nil {
		return errFirstSync
	}
	s.foldEnd, _ = s.current.foldTarget()
	return nil
}

// shardTraffic is about what a shard's fold reads and writes besides rows: its seeks, and its commit's flushes.
const shardTraffic = 128 * size.KiB

// foldShard writes a shard's new tier, and gives its level. Readers go over to it at the commit.
func (s *Store) foldShard(shard int, mergeShare float64, pace *pacer) (tierLevel, error) {
	s.writing.Lock()
	from := s.Snapshot()
	target := s.foldEnd
	s.writing.Unlock()
	defer from.Release()
	old := &from.tiers.shards[shard]
	baseEnd := old[baseTier].End
	level := youngTier
	if target > baseEnd && float64(target-baseEnd) >= mergeShare*float64(baseEnd) {
		level = baseTier
	}
	if level == youngTier && old.folded() == target {
		return level, nil
	}

	fresh := tier{End: target}
	for kind, p := range allPostings {
		table, err := p.foldTable(from, shard, level, target, pace)
		if err != nil {
			return level, err
		}
		fresh.Tables[kind] = table
	}
	err := s.change(durable, func(_ *Snapshot, _ batch, next *contents) error {
		tiers := &next.editTiers().shards[shard]
		tiers[youngTier] = tier{End: target}
		tiers[level] = fresh
		tiers.endAt(s.foldEnd)
		return nil
	})
	if err != nil {
		return level, err
	}
	return level, pace.spend(shardTraffic)
}

// foldTable writes one table of the tiers from level on, and the recent rows below target.
func (p *postings) foldTable(
	from *Snapshot, shard int, level tierLevel, target chain.TxNum, pace *pacer,
) (pageTable, error) {
	s := from.store
	old := &from.tiers.shards[shard]
	var sources []listSource
	needed := rocks.Reserve + s.familySize(p.recent)/Shards
	for i := level; i < pagedTiers; i++ {
		table := old[i].Tables[p.kind]
		sources = append(sources, p.tableSource(from.reader, table, old.numbers(i), pace.spend))
		needed += table.Size
	}
	recent := numRange{old.folded(), target}
	sources = append(sources, p.recentSource(from.reader, p.recentRows(), shard, recent, pace.spend))
	if err := disk.Need(s.dataDir, needed); err != nil {
		return pageTable{}, err
	}

	w := s.newPageWriter(p)
	defer w.discard()
	w.wrote = pace.spend
	if level == youngTier && p.kind == scriptsKind {
		w.segments = &segmentWriter{limit: s.segmentKeys}
	}
	if err := w.merge(sources...); err != nil {
		return pageTable{}, err
	}
	return w.ingest()
}
