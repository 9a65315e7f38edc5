package querytest

import (
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
)

// Builder makes a chain with histories of exact sizes. It ignores most rules, so it is for a simnode.
type Builder struct {
	Blocks  []*wire.MsgBlock
	purse   chaingen.Coin
	pending []*wire.MsgTx
}

const (
	banker chaingen.Owner = 1 << 40
	payout chain.Amount   = 1000
)

// NewBuilder starts with the genesis block and one more.
func NewBuilder() *Builder {
	b := &Builder{Blocks: []*wire.MsgBlock{chaingen.Genesis()}}
	b.Mine()
	b.purse = chaingen.CoinOf(b.Blocks[1].Transactions[0], 0, banker)
	return b
}

// Pay adds a transaction with an output for each owner, and then the change. It gives the owners' coins.
func (b *Builder) Pay(owners ...chaingen.Owner) (coins []chaingen.Coin) {
	tx := chaingen.Spend([]chaingen.Coin{b.purse})
	for _, owner := range owners {
		tx.AddTxOut(owner.Pay(payout))
	}
	tx.AddTxOut(banker.Pay(b.purse.Value - payout*chain.Amount(len(owners))))
	b.pending = append(b.pending, tx)
	b.purse = chaingen.CoinOf(tx, chain.OutIndex(len(owners)), banker)
	for i, owner := range owners {
		at := wire.OutPoint{Hash: b.purse.OutPoint.Hash, Index: uint32(i)}
		coins = append(coins, chaingen.Coin{OutPoint: at, Owner: owner, Value: payout})
	}
	return coins
}

// PayOften adds so many transactions to an owner's history, each with one coin.
func (b *Builder) PayOften(owner chaingen.Owner, times int) {
	for range times {
		b.Pay(owner)
	}
}

// Sweep adds a transaction that spends coins.
func (b *Builder) Sweep(coins ...chaingen.Coin) *wire.MsgTx {
	tx := chaingen.Spend(coins, banker.Pay(payout))
	b.pending = append(b.pending, tx)
	return tx
}

// Take gives the transactions that are in no block yet, and leaves them out of the next.
func (b *Builder) Take() []*wire.MsgTx {
	txs := b.pending
	b.pending = nil
	return txs
}

// Mine puts those transactions in a block.
func (b *Builder) Mine() {
	parent := &b.Blocks[len(b.Blocks)-1].Header
	b.Blocks = append(b.Blocks, chaingen.Mine(parent, chain.Height(len(b.Blocks)), banker, 0, b.Take()))
}

// Scatter makes 16 blocks of 1 MB, which is twice what an Index keeps. It gives 1,000 coins of as many transactions,
// of which no two in a row share a block.
func (b *Builder) Scatter() []chaingen.Coin {
	const blocks = 16
	coins := make([]chaingen.Coin, 1000)
	for block := range blocks {
		for i := block; i < len(coins); i += blocks {
			coins[i] = b.Pay(chaingen.Owner(i))[0]
		}
		padded := b.Sweep(b.Pay(banker)...)
		padded.TxIn[0].Witness[0] = make([]byte, 1_000_000)
		b.Mine()
	}
	return coins
}

// Owners lists so many, counting from the first.
func Owners(first chaingen.Owner, count int) []chaingen.Owner {
	owners := make([]chaingen.Owner, count)
	for i := range owners {
		owners[i] = first + chaingen.Owner(i)
	}
	return owners
}
