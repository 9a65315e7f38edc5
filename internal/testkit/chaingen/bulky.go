package chaingen

import (
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// These are valid in a block, but too large to be relayed.

// Heavy makes a transaction whose witness fills a block, and the parent that it spends. It pays the coin to an owner.
func Heavy(coin Coin, to Owner) (parent, heavy *wire.MsgTx) {
	anyWitness := []byte{txscript.OP_2, txscript.OP_DATA_2, 1, 1} // a version that has no rules yet
	parent = Spend([]Coin{coin}, wire.NewTxOut(int64(coin.Value), anyWitness))
	heavy = &wire.MsgTx{Version: 2, TxOut: []*wire.TxOut{to.Pay(coin.Value)}}
	heavy.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: parent.TxHash()}, nil, wire.TxWitness{make([]byte, 3_990_000)}))
	return parent, heavy
}

// WideOutputs is about as many as a block has room for.
const WideOutputs = 65_000

// Wide makes a transaction with WideOutputs outputs, each to a script of its own.
func Wide(coin Coin) *wire.MsgTx {
	tx := Spend([]Coin{coin})
	for i := range WideOutputs {
		tx.AddTxOut(wire.NewTxOut(1000, []byte{txscript.OP_3, txscript.OP_DATA_2, byte(i >> 8), byte(i)}))
	}
	return tx
}
