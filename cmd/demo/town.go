package main

import (
	"context"
	"time"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

const (
	// walletAddress is the regtest form of BIP 173's example.
	walletAddress = "bcrt1qw508d6qejxtdg4y5r3zarvary0c5xw7kygt080"
	payer         = chaingen.Owner(1 << 40)
	beat          = 10 * time.Second
)

func walletScript() ([]byte, error) {
	addr, err := address.DecodeAddress(walletAddress, chain.Regtest.Params)
	if err != nil {
		return nil, err
	}
	return txscript.PayToAddrScript(addr)
}

// town keeps the chain busy.
type town struct {
	node    *rig.RPC
	tip     wire.BlockHeader
	height  chain.Height
	purse   chaingen.Coin
	pending []*wire.MsgTx
}

func newTown(ctx context.Context, node *rig.RPC) (*town, error) {
	t := &town{node: node}
	for block := range chaingen.Generate(chaingen.Shape{Seed: 1, Txs: 2000, TxsPerBlock: 100}) {
		if err := t.submit(ctx, block); err != nil {
			return nil, err
		}
	}
	reward := chaingen.Mine(&t.tip, t.height+1, payer, 0, nil)
	t.purse = chaingen.CoinOf(reward.Transactions[0], 0, payer)
	err := t.submit(ctx, reward)
	for i := 0; i < chaingen.Maturity && err == nil; i++ {
		err = t.mine(ctx)
	}
	for i := 0; i < 7 && err == nil; i++ { // three payments confirmed, and one not
		err = t.step(ctx)
	}
	return t, err
}

func (t *town) submit(ctx context.Context, block *wire.MsgBlock) error {
	t.tip = block.Header
	t.height++
	return t.node.Submit(ctx, block)
}

// mine dates its block now, since nodes and wallets distrust an old tip.
func (t *town) mine(ctx context.Context) error {
	block := chaingen.Mine(&t.tip, t.height+1, 1, 0, t.pending)
	now := time.Now().Truncate(time.Second)
	if now.After(block.Header.Timestamp) {
		block.Header.Timestamp = now
		chaingen.Solve(&block.Header)
	}
	t.pending = nil
	return t.submit(ctx, block)
}

// step confirms the last payment, or makes the next.
func (t *town) step(ctx context.Context) error {
	if t.pending != nil {
		return t.mine(ctx)
	}
	script, err := walletScript()
	if err != nil {
		return err
	}
	const fee = 500
	amount := t.purse.Value / 5000
	change := payer.Pay(t.purse.Value - amount - fee)
	payment := chaingen.Spend([]chaingen.Coin{t.purse}, change, wire.NewTxOut(int64(amount), script))
	t.purse = chaingen.CoinOf(payment, 0, payer)
	t.pending = []*wire.MsgTx{payment}
	return t.node.Send(ctx, payment)
}

// live keeps stepping for length, or without end if that is 0.
func (t *town) live(ctx context.Context, length time.Duration) error {
	var end <-chan time.Time
	if length > 0 {
		end = time.After(length)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-end:
			return nil
		case <-time.After(beat):
			if err := t.step(ctx); err != nil {
				return err
			}
		}
	}
}
