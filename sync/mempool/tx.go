// Package mempool mirrors the node's mempool, indexed by script, and hands out
// snapshots of it that cost nothing to take.
package mempool

import (
	"encoding/binary"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// Tx is an unconfirmed transaction, without its bytes. It never changes, so
// snapshots can share it.
type Tx struct {
	ID     chain.TxID
	Fee    chain.Amount
	vsize  int32
	inputs int32
	handle handle
	legs   []leg // the inputs, then every output
}

// leg is a coin that a transaction spends or makes.
type leg struct {
	value       chain.Amount
	script      shortid.ScriptID
	coin        shortid.CoinID
	unconfirmed bool // of an input: the coin comes from the mempool
	unspendable bool // of an output: it is no coin, and only holds its place
}

func (t *Tx) spent() []leg { return t.legs[:t.inputs] }
func (t *Tx) made() []leg  { return t.legs[t.inputs:] }

// Height is the protocol's: -1 with an unconfirmed parent, and otherwise 0.
func (t *Tx) Height() chain.Height {
	if slices.ContainsFunc(t.spent(), func(l leg) bool { return l.unconfirmed }) {
		return -1
	}
	return 0
}

// Net is what the transaction adds to a script's balance.
func (t *Tx) Net(script shortid.ScriptID) (net chain.Amount) {
	for i, l := range t.legs {
		if l.script != script {
			continue
		}
		if i < int(t.inputs) {
			net -= l.value
		} else {
			net += l.value
		}
	}
	return net
}

// EachSpent visits the script's coins that the transaction spends.
func (t *Tx) EachSpent(script shortid.ScriptID, visit func(shortid.CoinID)) {
	for _, l := range t.spent() {
		if l.script == script {
			visit(l.coin)
		}
	}
}

// EachOutput visits the transaction's outputs to the script.
func (t *Tx) EachOutput(script shortid.ScriptID, visit func(chain.OutIndex, chain.Amount)) {
	for i, l := range t.made() {
		if l.script == script {
			visit(chain.OutIndex(i), l.value)
		}
	}
}

// compareTxIDs orders txids as their text does.
func compareTxIDs(a, b *chain.TxID) int {
	for i := len(a) - 8; i >= 0; i -= 8 {
		if x, y := binary.LittleEndian.Uint64(a[i:]), binary.LittleEndian.Uint64(b[i:]); x < y {
			return -1
		} else if x > y {
			return 1
		}
	}
	return 0
}
