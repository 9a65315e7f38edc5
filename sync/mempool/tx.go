// Package mempool mirrors the node's mempool, indexed by script, and hands out
// snapshots of it that cost nothing to take.
package mempool

import (
	"cmp"
	"encoding/binary"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/mempooldb"
)

// Tx is an unconfirmed transaction, without its bytes. It never changes, so
// snapshots can share it.
type Tx struct {
	ID          chain.TxID
	Fee         chain.Amount
	vsize       int32
	inputs      int32
	handle      handle
	PaysTaproot bool
	coins       []coinRef // the inputs, then every output
}

// coinRef is a coin that a transaction spends or makes.
type coinRef struct {
	value       chain.Amount
	script      shortid.ScriptID
	id          shortid.CoinID
	unconfirmed bool // of an input: the coin comes from the mempool
	unspendable bool // of an output: it is no coin, and only holds its place
}

// newTx fills in all but the inputs, each of which needs a setInput before the Tx is used.
func newTx(raw *chain.Tx, key *shortid.Key) *Tx {
	tx := &Tx{
		ID:          raw.ID,
		vsize:       int32(raw.VSize()),
		inputs:      int32(len(raw.Inputs)),
		PaysTaproot: raw.PaysTaproot(),
		coins:       make([]coinRef, len(raw.Inputs)+len(raw.Outputs)),
	}
	for i, out := range raw.Outputs {
		made := coinRef{value: out.Value, unspendable: out.Unspendable()}
		if !made.unspendable {
			made.script = key.Script(chain.HashScript(out.Script))
			made.id = key.Coin(chain.OutPoint{TxID: raw.ID, Index: chain.OutIndex(i)})
		}
		tx.made()[i] = made
		tx.Fee -= out.Value
	}
	return tx
}

func (t *Tx) setInput(i int, spent coinRef) {
	t.coins[i] = spent
	t.Fee += spent.value
}

func (t *Tx) spent() []coinRef { return t.coins[:t.inputs] }
func (t *Tx) made() []coinRef  { return t.coins[t.inputs:] }

// prevouts is what the database keeps of the inputs.
func (t *Tx) prevouts() []mempooldb.Prevout {
	prevouts := make([]mempooldb.Prevout, t.inputs)
	for i, ref := range t.spent() {
		prevouts[i] = mempooldb.Prevout{Script: ref.script, Value: ref.value}
	}
	return prevouts
}

// Height is the protocol's: -1 with an unconfirmed parent, and otherwise 0.
func (t *Tx) Height() chain.Height {
	if slices.ContainsFunc(t.spent(), func(ref coinRef) bool { return ref.unconfirmed }) {
		return -1
	}
	return 0
}

// Arrival is when the transaction entered the pool.
func (t *Tx) Arrival() Arrival { return t.handle }

// VSize is in virtual bytes.
func (t *Tx) VSize() int { return int(t.vsize) }

// Value is that of the outputs.
func (t *Tx) Value() (value chain.Amount) {
	for _, ref := range t.made() {
		value += ref.value
	}
	return value
}

// OutputScript reports whether there is such an output. Its script is zero if it is no coin.
func (t *Tx) OutputScript(index chain.OutIndex) (script shortid.ScriptID, exists bool) {
	if int(index) >= len(t.made()) {
		return script, false
	}
	return t.made()[index].script, true
}

// Net is what the transaction adds to a script's balance.
func (t *Tx) Net(script shortid.ScriptID) (net chain.Amount) {
	for i, ref := range t.coins {
		if ref.script != script {
			continue
		}
		if i < int(t.inputs) {
			net -= ref.value
		} else {
			net += ref.value
		}
	}
	return net
}

// EachSpent visits the script's coins that the transaction spends.
func (t *Tx) EachSpent(script shortid.ScriptID, visit func(shortid.CoinID)) {
	for _, ref := range t.spent() {
		if ref.script == script {
			visit(ref.id)
		}
	}
}

// EachOutput visits the transaction's outputs to the script.
func (t *Tx) EachOutput(script shortid.ScriptID, visit func(chain.OutIndex, chain.Amount)) {
	for i, ref := range t.made() {
		if ref.script == script {
			visit(chain.OutIndex(i), ref.value)
		}
	}
}

// compareTxIDs orders txids as their text does.
func compareTxIDs(a, b *chain.TxID) int {
	for i := len(a) - 8; i >= 0; i -= 8 {
		x := binary.LittleEndian.Uint64(a[i:])
		y := binary.LittleEndian.Uint64(b[i:])
		if x != y {
			return cmp.Compare(x, y)
		}
	}
	return 0
}
