package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// Totals sum up the coin set, as the node's gettxoutsetinfo does.
type Totals struct {
	Coins int64
	Value chain.Amount
}

// Add applies a block's effect, or with sign -1 takes it back.
func (t *Totals) Add(e *Effect, sign int64) {
	for _, c := range e.Created {
		t.Coins += sign
		t.Value += chain.Amount(sign) * c.Value
	}
	for _, c := range e.Spent {
		t.Coins -= sign
		t.Value -= chain.Amount(sign) * c.Value
	}
}

// tally compares two sets that come in different orders, in constant memory:
// one is added and the other taken away, and equal sets leave zero.
type tally struct {
	seed maphash.Seed
	sum  uint64
}

func (t *tally) add(item []byte)    { t.sum += maphash.Bytes(t.seed, item) }
func (t *tally) remove(item []byte) { t.sum -= maphash.Bytes(t.seed, item) }

// checker reads every row once, which also has RocksDB check every checksum.
type checker struct {
	*Snapshot
	ctx    context.Context
	txids  tally
	totals Totals
}

// Check tests the whole index against itself, and sums its coins. It names each
// part to begin as it starts on it.
func (s *Snapshot) Check(ctx context.Context, begin func(part string)) (Totals, error) {
	if s.resumeState != nil {
		return Totals{}, errFirstSync
	}
	c := &checker{Snapshot: s, ctx: ctx, txids: tally{seed: maphash.MakeSeed()}}
	parts := []struct {
		name  string
		check func() error
	}{
		{"blocks", c.checkBlocks},
		{"txids", c.checkTxids},
		{"histories", c.checkHistories},
		{"filters", c.checkFilters},
		{"coins", c.checkCoins},
		{"undo records", c.checkUndo},
	}
	for _, part := range parts {
		begin(part.name)
		if err := part.check(); err != nil {
			return Totals{}, malformedIsDamage(err)
		}
	}
	return c.totals, nil
}

func (c *checker) checkBlocks() error {
	var previous chain.BlockHash
	var item []byte
	for h := range c.Tip().Height + 1 {
		header, headerErr := c.Header(h)
		ids, idsErr := c.BlockTxIDs(h)
		if err := errors.Join(c.ctx.Err(), headerErr, idsErr); err != nil {
			return err
		}
		leaves := make([]chain.MerkleHash, len(ids))
		for i, id := range ids {
			prefix := c.Key().Tx(id)
			leaves[i] = chain.MerkleHash(id)
			item = append(item[:0], prefix[:]...)
			item = page.AppendNum(item, c.blocks[h]+chain.TxNum(i))
			c.txids.add(item)
		}
		if header.Prev() != previous || len(ids) == 0 || chain.NewMerkleTree(leaves).Root() != header.MerkleRoot() {
			return damaged("block %d does not match its parent or its merkle root", h)
		}
		if _, err := c.Locate(TxPosition{Height: h, Pos: len(ids) - 1}); err != nil {
			return err
		}
		previous = header.Hash()
	}
	if previous != c.Tip().Hash {
		return damaged("the last header is not the tip's")
	}
	return c.checkHeights()
}

// checkHeights passes over an index that lookups do not use either.
func (c *checker) checkHeights() error {
	if !c.coversTip(heightsFamily) {
		return nil
	}
	rows := tally{seed: maphash.MakeSeed()}
	var height chain.Height
	err := c.eachHeader(0, int(c.Tip().Height)+1, func(header *chain.Header, _ chain.TxNum) {
		hash := header.Hash()
		rows.add(slices.Concat(hash[:], heightRow(height)))
		height++
	})
	if err != nil {
		return err
	}
	err = c.scan(heightsFamily, c.inOrder, nil, func(key, value []byte) (bool, error) {
		rows.remove(slices.Concat(key, value))
		return true, c.ctx.Err()
	})
	if err == nil && rows.sum != 0 {
		return damaged("the lookup of blocks by hash does not list exactly the chain's blocks")
	}
	return err
}

func (c *checker) checkTxids() error {
	var item []byte
	err := c.checkPostings(&txidPostings, func(id []byte, e page.Entry) error {
		item = page.AppendNum(append(item[:0], id...), e.Num())
		c.txids.remove(item)
		return nil
	})
	if err == nil && c.txids.sum != 0 {
		return damaged("the txid lookup does not list exactly the chain's transactions")
	}
	return err
}

func (c *checker) checkHistories() error {
	return c.checkPostings(&scriptPostings, func(_ []byte, e page.Entry) error {
		if e.Flags() == 0 {
			return damaged("a history entry of transaction number %d has no role", e.Num())
		}
		return nil
	})
}

// checkPostings visits every entry, and checks that they rise and lie where they should.
func (c *checker) checkPostings(p *postings, visit func(id []byte, e page.Entry) error) error {
	if err := c.checkArea(p, p.packed, visit); err != nil {
		return err
	}
	return c.checkArea(p, p.recent, visit)
}

func (c *checker) checkArea(p *postings, a area, visit func(id []byte, e page.Entry) error) error {
	var previous, current []byte
	end := c.blocks[c.Packed+1]
	checkEntry := func(id []byte, e page.Entry) error {
		previous, current = current, previous
		current = append(current[:0], id...)
		current = page.AppendNum(current, e.Num())
		if e.Num() >= end || bytes.Compare(previous, current) >= 0 {
			return damaged("an entry of transaction number %d is out of place in %s", e.Num(), familyNames[a.family])
		}
		return visit(id, e)
	}
	return c.scan(a.family, c.inOrder, []byte(a.tag), func(key, value []byte) (bool, error) {
		if !bytes.HasPrefix(key, []byte(a.tag)) || c.ctx.Err() != nil {
			return false, c.ctx.Err()
		}
		id, num, ok := p.split(a, key)
		if !ok || num >= c.Tip().Next || (a == p.recent && c.blocks[c.blocks.height(num)] != num) {
			return false, damaged("a row of %s belongs to no block", familyNames[a.family])
		}
		if a == p.recent {
			end = c.blocks[c.blocks.height(num)+1]
			return true, page.List(value).Each(num, func(e page.Entry) error { return checkEntry(id, e) })
		}
		err := page.Each(value, p.width, checkEntry)
		if err == nil && !bytes.Equal(current, key[len(a.tag):]) {
			return false, damaged("a page of %s is not keyed by its last entry", familyNames[a.family])
		}
		return true, err
	})
}

func (c *checker) checkFilters() error {
	c.store.filterFamily.RLock()
	defer c.store.filterFamily.RUnlock()
	for _, segment := range slices.Concat(c.segments[:]...) {
		if err := c.checkSegment(segment); err != nil {
			return err
		}
	}
	return nil
}

// checkSegment passes over a unit that is missing, as lookups do.
func (c *checker) checkSegment(segment *elastic.Segment) (err error) {
	var units [elastic.Units]elastic.Unit
	for n := range units {
		units[n], err = c.readUnit(segment, n)
		if err != nil {
			return err
		}
	}
	checkScript := func(id []byte, _ page.Entry) error {
		digest := elastic.NewDigest((*shortid.ScriptID)(id))
		passes := segment.Keys > 0 && prefixOf(id) >= segment.Start
		for n, unit := range units {
			passes = passes && (len(unit) == 0 || unit.MayContain(n, digest))
		}
		if !passes {
			return damaged("a filter hides a script that has a history")
		}
		return nil
	}
	last := c.segments.last(segment)
	checkPage := func(_, lastID []byte, _ chain.TxNum, value []byte) (bool, error) {
		if prefixOf(lastID) > last {
			return false, c.ctx.Err()
		}
		return true, page.Each(value, shortid.Size, checkScript)
	}
	return scriptPostings.eachRow(c.Snapshot, scriptPostings.packed, segment.Start, checkPage)
}

func (c *checker) checkCoins() error {
	pairs := tally{seed: maphash.MakeSeed()}
	var item []byte
	err := c.scan(coinsFamily, c.inOrder, nil, func(key, row []byte) (_ bool, err error) {
		var coin Coin
		count := pairs.remove
		switch len(key) {
		case shortid.Size:
			_, err = coin.readOutpointRow(row)
			count = pairs.add
			c.totals.Coins++
			c.totals.Value += coin.Value
		case scriptRowKeySize:
			err = coin.readScriptRow(key, row)
		}
		if err == nil && (coin.Num == 0 || coin.Num >= c.Tip().Next) {
			err = damaged("a coin belongs to no block")
		}
		item = binary.AppendVarint(coin.appendScriptRowKey(item[:0]), int64(coin.Value))
		count(item)
		return true, errors.Join(c.ctx.Err(), err)
	})
	if err == nil && pairs.sum != 0 {
		return damaged("the coins by outpoint are not the coins by script")
	}
	return err
}

func (c *checker) checkUndo() error {
	for h := c.UndoFrom; h <= c.Tip().Height; h++ {
		if _, err := c.readUndo(h); err != nil {
			return err
		}
	}
	return nil
}
