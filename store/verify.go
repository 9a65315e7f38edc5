package store

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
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

// checker reads every row once, which also has RocksDB check every checksum. Each task has one of its own.
type checker struct {
	*Snapshot
	ctx          context.Context
	txids, coins tally
	totals       Totals
}

// Check tests the whole index against itself on all cores, and sums its coins.
// It names each part to begin as it starts on it.
func (s *Snapshot) Check(ctx context.Context, begin func(part string)) (Totals, error) {
	if s.resumeState != nil {
		return Totals{}, errFirstSync
	}
	seed := maphash.MakeSeed()
	whole := &checker{Snapshot: s, ctx: ctx, txids: tally{seed: seed}, coins: tally{seed: seed}}
	parts := []struct {
		name   string
		task   func(c *checker, number int) error
		finish func() error
	}{
		{"blocks", (*checker).checkBlocks, whole.checkHeights},
		{"txids", (*checker).checkTxids, whole.compareTxids},
		{"histories", (*checker).checkHistories, ctx.Err},
		{"coins", (*checker).checkCoins, whole.compareCoins},
		{"undo records", (*checker).checkUndo, ctx.Err},
		{"tweaks", (*checker).checkTweaks, ctx.Err},
	}
	for _, part := range parts {
		begin(part.name)
		if err := whole.runTasks(part.task); err != nil {
			return Totals{}, malformedIsDamage(err)
		}
		if err := part.finish(); err != nil {
			return Totals{}, err
		}
	}
	return whole.totals, nil
}

// runTasks runs a task for each of Shards numbers, and adds up what they have found.
func (c *checker) runTasks(task func(*checker, int) error) error {
	var adding sync.Mutex
	tasks, ctx := errgroup.WithContext(c.ctx)
	tasks.SetLimit(runtime.GOMAXPROCS(0) + 1) // one more, for the time that they wait for the disk
	for number := range Shards {
		own := &checker{Snapshot: c.Snapshot, ctx: ctx, txids: tally{seed: c.txids.seed}, coins: tally{seed: c.coins.seed}}
		tasks.Go(func() error {
			err := task(own, number)
			adding.Lock()
			defer adding.Unlock()
			c.txids.sum += own.txids.sum
			c.coins.sum += own.coins.sum
			c.totals.Coins += own.totals.Coins
			c.totals.Value += own.totals.Value
			return err
		})
	}
	return tasks.Wait()
}

func (c *checker) checkBlocks(part int) error {
	from, to := c.blocks.part(part)
	rows := c.newRowCursor(txsFamily, runKey(c.blocks[from]))
	defer rows.stop()
	var previous chain.BlockHash
	if from > 0 && from < to {
		parent, err := c.Header(from - 1)
		if err != nil {
			return err
		}
		previous = parent.Hash()
	}
	for h := from; h < to; h++ {
		header, err := c.Header(h)
		if err := errors.Join(err, c.ctx.Err()); err != nil {
			return err
		}
		hash := header.Hash()
		leaves, err := c.checkRuns(rows, h, hash)
		if err != nil {
			return err
		}
		if header.Prev() != previous || len(leaves) == 0 || chain.NewMerkleTree(leaves).Root() != header.MerkleRoot() {
			return damaged("block %d does not match its parent or its merkle root", h)
		}
		if h == c.Tip().Height && hash != c.Tip().Hash {
			return damaged("the last header is not the tip's")
		}
		previous = hash
	}
	return nil
}

// checkRuns gives a block's txids, and adds them to the tally.
func (c *checker) checkRuns(rows rowCursor, h chain.Height, hash chain.BlockHash) ([]chain.MerkleHash, error) {
	count := int(c.blocks[h+1] - c.blocks[h])
	leaves := make([]chain.MerkleHash, 0, count)
	offset := chain.FirstTxOffset(count)
	var item []byte
	for _, place := range c.blocks.runsOf(h) {
		row, err := rows.take(runKey(place.first))
		if err != nil {
			return nil, err
		}
		r, err := parseRun(place, row)
		if err != nil {
			return nil, err
		}
		first, firstErr := r.locate(place.first)
		last, lastErr := r.locate(place.end - 1)
		if firstErr != nil || lastErr != nil || r.block != hash || first.Offset != offset {
			return nil, damaged("the places of block %d's transactions are wrong", h)
		}
		offset = last.Offset + last.Size
		for i := range place.count() {
			id := (*chain.TxID)(r.txids[i*txidSize:])
			leaves = append(leaves, chain.MerkleHash(*id))
			if h > 0 {
				item = appendTxidItem(item[:0], c.Key().TxWords(id).Hi, place.first+chain.TxNum(i))
				c.txids.add(item)
			}
		}
	}
	return leaves, nil
}

func appendTxidItem(dst []byte, prefix uint64, num chain.TxNum) []byte {
	return page.AppendNum(binary.BigEndian.AppendUint64(dst, prefix), num)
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

func (c *checker) compareTxids() error {
	if c.txids.sum != 0 {
		return damaged("the txid lookup does not list exactly the chain's transactions")
	}
	return nil
}

func (c *checker) checkCoins(shard int) error {
	var coin Coin
	var item []byte
	count := func(tally func([]byte)) error {
		if coin.Num == 0 || coin.Num >= c.Tip().Next {
			return damaged("a coin belongs to no block")
		}
		item = coin.appendScriptRowKey(item[:0])
		item = coin.appendScriptRow(item)
		tally(item)
		return c.ctx.Err()
	}
	err := c.eachKeyInShard(outpointsFamily, shard, func(_, row []byte) error {
		if _, err := coin.readOutpointRow(row); err != nil {
			return err
		}
		c.totals.Coins++
		c.totals.Value += coin.Value
		return count(c.coins.add)
	})
	if err != nil {
		return err
	}
	return c.eachKeyInShard(unspentFamily, shard, func(key, row []byte) error {
		if err := coin.readScriptRow(key, row); err != nil {
			return err
		}
		return count(c.coins.remove)
	})
}

func (c *checker) compareCoins() error {
	if c.coins.sum != 0 {
		return damaged("the coins by outpoint are not the coins by script")
	}
	return nil
}

func (c *checker) checkUndo(part int) error {
	for h := c.UndoFrom + chain.Height(part); h <= c.Tip().Height; h += Shards {
		if _, err := c.readUndo(h); err != nil {
			return err
		}
	}
	return nil
}
