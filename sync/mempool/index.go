package mempool

import (
	"encoding/binary"

	"github.com/google/btree"
)

// A transaction has about nine index entries, so their size decides the
// mempool's. Each is eight bytes, and holds no pointer for the collector to follow.

const treeDegree = 32

// handle numbers a transaction in the pool.
type handle uint32

type row struct {
	handle handle
	tx     *Tx
}

// table is a copy-on-write tree of the transactions.
type table struct{ *btree.BTreeG[row] }

func newTable() table {
	return table{btree.NewG(treeDegree, func(a, b row) bool { return a.handle < b.handle })}
}

// link is the first four bytes of a txid, script ID or coin ID, above a handle.
// Readers check the whole ID in the transaction.
type link uint64

func newLink(id []byte, h handle) link { return link(binary.BigEndian.Uint32(id))<<32 | link(h) }

// index is a copy-on-write tree of links.
type index struct{ *btree.BTreeG[link] }

func newIndex() index { return index{btree.NewOrderedG[link](treeDegree)} }

// each visits the transactions that may belong to id, while visit wants more.
func (x index) each(txs table, id []byte, visit func(*Tx) (more bool)) {
	first := newLink(id, 0)
	x.AscendGreaterOrEqual(first, func(l link) bool {
		if l>>32 != first>>32 {
			return false
		}
		r, _ := txs.Get(row{handle: handle(l)})
		return visit(r.tx)
	})
}

// find returns a transaction under id that matches, or nil.
func (x index) find(txs table, id []byte, matches func(*Tx) bool) (found *Tx) {
	x.each(txs, id, func(tx *Tx) bool {
		if matches(tx) {
			found = tx
		}
		return found == nil
	})
	return found
}
