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
	node, err := startNode(ctx, b.bitcoind, rig.NodeOptions{Dir: dir, REST: true, Args: []string{"-txindex"}})
	if err != nil {
		return nil, err
	}
	t := &town{benchNode: node, tip: chaingen.Genesis().Header, owners: 1}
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
	t.tip = block.Header
	t.height++
	return block
}

func (t *town) newOwner() chaingen.Owner {
	t.owners++
	return t.owners
}

func (t *town) takeReward() chaingen.Coin {
	reward := t.rewards[0]
	t.rewards = t.rewards[1:]
	return reward
}

// mint confirms coins for new owners, 10,000 to a block.
func (t *town) mint(ctx context.Context, count int) ([]chaingen.Coin, error) {
	coins := make([]chaingen.Coin, count)
	for group := range slices.Chunk(coins, 10_000) {
		reward := t.takeReward()
		tx := chaingen.Spend([]chaingen.Coin{reward})
		for i := range group {
			group[i] = chaingen.Coin{Owner: t.newOwner(), Value: reward.Value / 10_000}
			tx.AddTxOut(group[i].Owner.Pay(group[i].Value))
		}
		id := tx.TxHash()
		for i := range group {
			group[i].OutPoint = wire.OutPoint{Hash: id, Index: uint32(i)}
		}
		if err := t.Submit(ctx, t.next([]*wire.MsgTx{tx})); err != nil {
			return nil, err
		}
	}
	return coins, nil
}

// deepen gives a new owner a history of so many transactions, each of which leaves it a coin.
func (t *town) deepen(ctx context.Context, entries int) (chaingen.Owner, error) {
	owner := t.newOwner()
	coin := t.takeReward()
	for entries > 0 {
		txs := make([]*wire.MsgTx, min(entries, 6500))
		for i := range txs {
			txs[i] = chaingen.Spend([]chaingen.Coin{coin}, coin.Owner.Pay(coin.Value-1000), owner.Pay(1000))
			coin = chaingen.CoinOf(txs[i], 0, coin.Owner)
		}
		if err := t.Submit(ctx, t.next(txs)); err != nil {
			return 0, err
		}
		entries -= len(txs)
	}
	return owner, nil
}

func pay(coin chaingen.Coin, to chaingen.Owner) *wire.MsgTx {
	const fee = 500
	return chaingen.Spend([]chaingen.Coin{coin}, to.Pay(coin.Value-fee))
}
