package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/bench/internal/shard"
	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
)

// shardMempool has every input spend a confirmed coin, which is the most reading that a mempool can need.
// While the server is stopped, a block's worth is mined and as many new transactions come.
func (sb shardBench) shardMempool(ctx context.Context, c *shardCopy) error {
	t := newTraffic(c.Manifest)
	count := max(2, int(float64(sb.bench.shard.mempool)*sb.bench.shard.scale))
	name := fmt.Sprintf("Start to serving with %d in the mempool", count)
	mempool, err := c.addUnconfirmed(t, count)
	if err != nil {
		return err
	}
	if err := sb.startWithMempool(ctx, c, name+", the first time", mempool); err != nil {
		return err
	}

	mined := min(shard.TxsPerBlock-1, count/2)
	if err := mine(c.node, mempool[:mined]); err != nil {
		return err
	}
	c.node.DropOldestUnconfirmed(mined)
	arrived, err := c.addUnconfirmed(t, mined)
	if err != nil {
		return err
	}
	return sb.startWithMempool(ctx, c, name+", after a restart", slices.Concat(mempool[mined:], arrived))
}

func (c *shardCopy) addUnconfirmed(t *traffic, count int) (txs []*wire.MsgTx, err error) {
	for range count {
		coins := t.takeOld(t.count(meanInputs))
		if len(coins) == 0 {
			return nil, errors.New("the shard has too few coins; lower -mempool")
		}
		tx := t.spend(coins)
		c.node.AddUnconfirmed(chain.TxID(tx.TxHash()), chaingen.Bytes(tx))
		txs = append(txs, tx)
	}
	return txs, nil
}

// startWithMempool fails if the server answers before it has the whole mempool.
func (sb shardBench) startWithMempool(ctx context.Context, c *shardCopy, name string, mempool []*wire.MsgTx) error {
	wantSize := totalVSize(mempool) // now, so that the questions follow the start at once
	s, err := sb.serveShard(ctx, c, elasticFilters)
	if err != nil {
		return err
	}
	defer s.Stop()
	last := mempool[len(mempool)-1]
	w, err := s.newWallet([]string{model.ScriptHash(last.TxOut[0].PkScript)})
	if err != nil {
		return err
	}
	defer w.client.Close()
	var histogram [][2]float64
	if err := w.client.Call(&histogram, "mempool.get_fee_histogram"); err != nil {
		return err
	}
	gotSize := 0
	for _, bin := range histogram {
		gotSize += int(bin[1])
	}
	if err := inOrder(w.subscribe, w.getHistories); err != nil {
		return err
	}
	isLast := func(item model.HistoryItem) bool { return item.TxHash == last.TxID() }
	if gotSize != wantSize || !slices.ContainsFunc(slices.Concat(w.histories...), isLast) {
		return fmt.Errorf("the server answers without the whole mempool: it has %d of %d virtual bytes", gotSize, wantSize)
	}
	starting, err := s.startCost(ctx)
	if err != nil {
		return err
	}
	sb.bench.addCost(s.name, name, starting)
	sb.bench.results.add(s.name, name, "CPU s", s.cpuSeconds())
	sb.bench.results.add(s.name, name, "MiB of memory", mib(s.peakMemory()))
	return sb.bench.checkShim(s)
}

func totalVSize(txs []*wire.MsgTx) (total int) {
	for _, tx := range txs {
		weight := 3*tx.SerializeSizeStripped() + tx.SerializeSize()
		total += (weight + 3) / 4
	}
	return total
}
