package chain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

func TestAStrangerCannotChangeABlocksBytes(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 100, TxsPerBlock: 20})
	hasSpends := func(b *wire.MsgBlock) bool { return slices.ContainsFunc(b.Transactions[1:], (*wire.MsgTx).HasWitness) }
	original := blocks[slices.IndexFunc(blocks, hasSpends)]
	spender := 1 + slices.IndexFunc(original.Transactions[1:], (*wire.MsgTx).HasWitness)
	strip := func(txs ...*wire.MsgTx) {
		for _, tx := range txs {
			for _, in := range tx.TxIn {
				in.Witness = nil
			}
		}
	}
	pad := func(tx *wire.MsgTx) { tx.TxIn[0].Witness = append(tx.TxIn[0].Witness, []byte{0}) }
	for _, c := range []struct {
		name   string
		change func(b *wire.MsgBlock)
		segwit bool
		says   string // "" if it passes
	}{
		{"as mined", func(*wire.MsgBlock) {}, true, ""},
		{"all stripped", func(b *wire.MsgBlock) { strip(b.Transactions...) }, true, "stripped"},
		{"one stripped", func(b *wire.MsgBlock) { strip(b.Transactions[spender]) }, true, "do not match"},
		{"the coinbase stripped", func(b *wire.MsgBlock) { strip(b.Transactions[0]) }, true, "does not commit"},
		{"one padded", func(b *wire.MsgBlock) { pad(b.Transactions[spender]) }, true, "do not match"},
		{"the coinbase padded", func(b *wire.MsgBlock) { pad(b.Transactions[0]) }, true, "does not commit"},
		{"a commitment before segwit", func(b *wire.MsgBlock) { strip(b.Transactions...) }, false, ""},
		{"witnesses before segwit", func(*wire.MsgBlock) {}, false, "before segwit"},
		{"no coinbase", func(b *wire.MsgBlock) { *b = *chaingen.Seal(&b.Header, b.Transactions[1:]) }, true, "coinbase"},
	} {
		changed := original.Copy()
		c.change(changed)
		var block chain.Block
		rigtest.Check(t, block.Parse(chaingen.Bytes(changed)))
		err := block.CheckFromStranger(c.segwit)
		if (err == nil) != (c.says == "") || (err != nil && !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.says)
		}
	}
}
