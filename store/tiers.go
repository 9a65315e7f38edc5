package store

import (
	"electrod/internal/chain"
	"electrod/store/elastic"
)

// IDs are cut by their first ShardBits into Shards equal ranges, each with tables of its own.
const (
	ShardBits = 5
	Shards    = 1 << ShardBits
)

func shardOf(p elastic.Prefix) int { return int(p >> (64 - ShardBits)) }

// shardStart is the lowest key of a shard's IDs, and shardOfKey its reverse.
func shardStart(shard int) []byte { return []byte{byte(shard << (8 - ShardBits))} }
func shardOfKey(id []byte) int    { return int(id[0] >> (8 - ShardBits)) }

// numRange is the transaction numbers from from on, without to.
type numRange struct{ from, to chain.TxNum }

func (r numRange) isEmpty() bool              { return r.from >= r.to }
func (r numRange) holds(num chain.TxNum) bool { return r.from <= num && num < r.to }

func (r numRange) within(other numRange) numRange {
	return numRange{max(r.from, other.from), min(r.to, other.to)}
}

// A shard's entries lie in three tiers, by age. The base and the young tier are tables of
// pages, which are written whole and never changed. Later entries are recent rows.
type tierLevel int

const (
	baseTier tierLevel = iota
	youngTier
	pagedTiers
)

// tier holds the entries from the end of the tier before it. Its tables may hold entries
// beyond its own end, which a rollback has left there and nothing reads.
type tier struct {
	End    chain.TxNum // always a block's first number, or the tip's Next
	Tables [postingsKinds]pageTable
}

type shardTiers [pagedTiers]tier

func (t *shardTiers) numbers(level tierLevel) numRange {
	if level == baseTier {
		return numRange{0, t[baseTier].End}
	}
	return numRange{t[baseTier].End, t[youngTier].End}
}

// folded is the number from which entries are recent rows.
func (t *shardTiers) folded() chain.TxNum { return t[youngTier].End }

// endAt leaves out the entries from a number on.
func (t *shardTiers) endAt(end chain.TxNum) {
	for level := range t {
		t[level].End = min(t[level].End, end)
	}
}

// tiers are shared by snapshots, so a change makes a copy.
type tiers struct {
	shards  [Shards]shardTiers                 // the row that is stored
	filters [Shards][pagedTiers]*elastic.Table // of the tables of scripts; nil for none
}

// editTiers gives a copy of the tiers to change, which c then has.
func (c *contents) editTiers() *tiers {
	c.tiers = new(*c.tiers)
	return c.tiers
}

// foldedRange is the least and the most that a shard has folded. They differ during a fold.
func (t *tiers) foldedRange() (least, most chain.TxNum) {
	least = t.shards[0].folded()
	for i := range t.shards {
		least = min(least, t.shards[i].folded())
		most = max(most, t.shards[i].folded())
	}
	return least, most
}

func (t *tiers) generations() (all []generation) {
	for _, shard := range t.shards {
		for _, tier := range shard {
			for _, table := range tier.Tables {
				all = append(all, table.Generation)
			}
		}
	}
	return all
}
