package main

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

// town is a small chain of a suite's own, which it may extend.
type town struct {
	*benchNode
	tip     wire.BlockHeader
	height  chain.Height
	rewards []chaingen.Coin // mature and unspent
	owners  chaingen.Owner
}

func (b *bench) newTown(ctx context.Context) (*town, error) {
	dir, err := b.freshDir("town")
	if err != nil {
		return nil, err
	}
	t := &town{tip: chaingen.Genesis().Header, owners: 1}
	if t.benchNode, err = startNode(ctx, b.bitcoind, rig.NodeOptions{Dir: dir, REST: true, Args: []string{"-txindex"}}); err != nil {
		return nil, err
	}
	for range 2 * chaingen.Maturity {
		block := t.next(nil)
		if err := t.Submit(ctx, block); err != nil {
			t.Kill()
			return nil, err
		}
		if t.height <= chaingen.Maturity {
			t.rewards = append(t.rewards, chaingen.CoinOf(block.Transactions[0], 0, 0))
		}
	}
	return t, nil
}

// next makes the next block, which the caller must submit.
func (t *town) next(txs []*wire.MsgTx) *wire.MsgBlock {
	block := chaingen.Mine(&t.tip, t.height+1, 0, 0, txs)
	t.tip, t.height = block.Header, t.height+1
	return block
}

func (t *town) newOwner() chaingen.Owner {
	t.owners++
	return t.owners
}

// mint confirms coins for new owners, 10,000 to a block.
func (t *town) mint(ctx context.Context, count int) ([]chaingen.Coin, error) {
	coins := make([]chaingen.Coin, count)
	for group := range slices.Chunk(coins, 10_000) {
		tx := chaingen.Spend(t.rewards[:1])
		for i := range group {
			group[i] = chaingen.Coin{Owner: t.newOwner(), Value: t.rewards[0].Value / 10_000}
			tx.AddTxOut(group[i].Owner.Pay(group[i].Value))
		}
		id := tx.TxHash()
		for i := range group {
			group[i].OutPoint = wire.OutPoint{Hash: id, Index: uint32(i)}
		}
		t.rewards = t.rewards[1:]
		if err := t.Submit(ctx, t.next([]*wire.MsgTx{tx})); err != nil {
			return nil, err
		}
	}
	return coins, nil
}

func pay(coin chaingen.Coin, to chaingen.Owner, fee chain.Amount) *wire.MsgTx {
	return chaingen.Spend([]chaingen.Coin{coin}, to.Pay(coin.Value-fee))
}
