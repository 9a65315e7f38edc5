package store

import (
	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// entryCheck takes an entry that lookups would find.
type entryCheck func(id shortid.Words, e page.Entry) error

func (c *checker) checkTxids(shard int) error {
	var item []byte
	return c.checkPostings(txidPostings, shard, func(id shortid.Words, e page.Entry) error {
		item = appendTxidItem(item[:0], id.Hi, e.Num())
		c.txids.remove(item)
		return nil
	})
}

func (c *checker) checkHistories(shard int) error {
	return c.checkPostings(scriptPostings, shard, func(_ shortid.Words, e page.Entry) error {
		if e.Flags() == 0 {
			return damaged("a history entry of transaction number %d has no role", e.Num())
		}
		return nil
	})
}

// checkPostings makes sure that a shard's entries rise and lie where they should.
func (c *checker) checkPostings(p *postings, shard int, check entryCheck) error {
	for level := range pagedTiers {
		if err := c.checkTable(p, shard, level, check); err != nil {
			return err
		}
	}
	return c.checkRecent(p, shard, check)
}

// entryOrder follows entries that must rise by ID and then number.
type entryOrder struct {
	id   shortid.Words
	last page.Entry
}

func (o *entryOrder) rises(id shortid.Words, e page.Entry) bool {
	rises := isBelow(o.id, id) || (o.id == id && o.last.Num() < e.Num())
	*o = entryOrder{id, e}
	return rises
}

func outOfPlace(e page.Entry, f family) error {
	return damaged("an entry of transaction number %d is out of place in %s", e.Num(), familyNames[f])
}

func (c *checker) checkTable(p *postings, shard int, level tierLevel, check entryCheck) (err error) {
	tiers := &c.tiers.shards[shard]
	table := tiers[level].Tables[p.kind]
	numbers := tiers.numbers(level)
	filter := filterCheck{reader: c.reader, generation: table.Generation}
	if level == youngTier && p.kind == scriptsKind && !table.isEmpty() {
		filter.segments, err = c.readSegments(table.Generation)
		if err != nil {
			return err
		}
	}
	var lists page.Lists
	var order entryOrder
	checkList := func(id shortid.Words, entries []page.Entry) error {
		for _, e := range entries {
			if !order.rises(id, e) || e.Num() < numbers.from || shardOf(elastic.Prefix(id.Hi)) != shard {
				return outOfPlace(e, pagesFamily)
			}
			if e.Num() >= numbers.to {
				continue // it was rolled back
			}
			if err := check(id, e); err != nil {
				return err
			}
		}
		return filter.check(id)
	}
	return c.eachPageOf(p, table, c.readAhead, func(stored *storedPage) error {
		lists.Reset()
		if err := stored.Decode(&lists); err != nil {
			return err
		}
		for i, id := range lists.IDs {
			if err := checkList(id, lists.At(i)); err != nil {
				return err
			}
		}
		if order.id != stored.lastID || order.last.Num() != page.Num(stored.key[p.layout.IDSize():]) {
			return damaged("a page is not keyed by its last entry")
		}
		return c.ctx.Err()
	})
}

// filterCheck takes a table's IDs in order, and makes sure that every stored unit lets them through.
type filterCheck struct {
	reader     *reader
	generation generation
	segments   []*elastic.Segment // from that of the last ID on; nil for a table without stored units
	units      []elastic.Unit     // of the first of those, once they are read
}

func (f *filterCheck) check(id shortid.Words) error {
	if f.segments == nil {
		return nil
	}
	for f.segments[0].Last < elastic.Prefix(id.Hi) {
		f.segments = f.segments[1:]
		f.units = nil
	}
	for len(f.units) < elastic.Units {
		unit, err := f.reader.readUnit(f.generation, f.segments[0], len(f.units))
		if err != nil {
			return err
		}
		f.units = append(f.units, unit)
	}
	for n, unit := range f.units {
		if !unit.MayContain(n, elastic.NewDigest(id)) {
			return damaged("a filter hides a script that has a history")
		}
	}
	return nil
}

func (c *checker) checkRecent(p *postings, shard int, check entryCheck) error {
	folded := c.tiers.shards[shard].folded()
	var entries []page.Entry
	var order entryOrder
	return p.recentRows().each(c.reader, c.readAhead, shard, func(row shardRow) (err error) {
		if row.num < folded {
			return nil // it is in a page too, and not read
		}
		if !c.blocks.startsBlock(row.num) {
			return damaged("a row of %s belongs to no block", familyNames[p.recent])
		}
		id := p.layout.ID(row.id)
		end := c.blocks[c.blocks.height(row.num)+1]
		entries, err = page.List(row.value).Decode(entries[:0], row.num)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if !order.rises(id, e) || e.Num() >= end {
				return outOfPlace(e, p.recent)
			}
			if err := check(id, e); err != nil {
				return err
			}
		}
		return c.ctx.Err()
	})
}
