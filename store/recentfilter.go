package store

import (
	"context"
	"math/bits"
	"sync/atomic"

	"electrod/internal/shortid"
	"electrod/internal/size"
)

// recentFilter is a Bloom filter over the scripts that have recent rows. RocksDB has its own, but
// in pieces on the disk, of which a cold lookup reads one for each level. This one is all in memory.
//
// Snapshots share it, and scripts are only ever added: by fill, and by each block that comes or goes
// while it is in use. So once it is complete, it has every script of each snapshot that has it.
type recentFilter struct {
	words    []atomic.Uint64
	complete atomic.Bool
}

func newRecentFilter(memory size.Bytes) *recentFilter {
	return &recentFilter{words: make([]atomic.Uint64, max(1, memory/8))}
}

// place gives a script four bits of one word, chosen by different parts of its ID.
func (f *recentFilter) place(id shortid.Words) (word *atomic.Uint64, mask uint64) {
	index, _ := bits.Mul64(id.Hi, uint64(len(f.words)))
	mask = 1<<(id.Lo>>58) | 1<<(id.Lo>>52&63) | 1<<(id.Lo>>46&63) | 1<<(id.Lo>>40&63)
	return &f.words[index], mask
}

func (f *recentFilter) add(ids ...shortid.ScriptID) {
	for _, id := range ids {
		word, mask := f.place(shortid.ToWords(id))
		word.Or(mask)
	}
}

func (f *recentFilter) mayContain(id shortid.Words) bool {
	if !f.complete.Load() {
		return true
	}
	word, mask := f.place(id)
	return word.Load()&mask == mask
}

// fillRecentFilter completes the present filter, by reading all recent rows in order.
func (s *Store) fillRecentFilter(ctx context.Context) error {
	snap := s.Snapshot()
	defer snap.Release()
	filter := snap.recent
	if filter == nil || filter.complete.Load() || s.filters.recentMemory == 0 {
		return nil
	}
	add := func(row shardRow) error {
		filter.add(shortid.ScriptID(row.id))
		return ctx.Err()
	}
	for shard := range Shards {
		if err := scriptPostings.recentRows().each(snap.reader, snap.readAhead, shard, add); err != nil {
			return err
		}
	}
	filter.complete.Store(true)
	return nil
}
