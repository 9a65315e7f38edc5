package e2e_test

import (
	"bytes"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/model"
)

// facts are what a walk's answers must agree with. They come from the blocks and the mempool alone.
type facts struct {
	*model.Model
	txs       []*wire.MsgTx // that the walk's own scripts have made or been paid by
	places    map[string]place
	outputs   map[wire.OutPoint]*wire.TxOut
	spenders  map[wire.OutPoint]string
	outpoints map[wire.OutPoint]string // their statuses
}

// place has a height of 0 in the mempool.
type place struct{ height, pos int }

func (w *walk) gatherFacts() *facts {
	f := &facts{
		Model: w.Model, places: map[string]place{}, outputs: map[wire.OutPoint]*wire.TxOut{},
		spenders: map[wire.OutPoint]string{}, outpoints: outpointStatuses(w.Model),
	}
	isForeign := func(out *wire.TxOut) bool {
		return out.Value > 0 && !slices.Contains(w.Scripts, model.ScriptHash(out.PkScript))
	}
	add := func(tx *wire.MsgTx, at place) {
		id := tx.TxHash()
		f.places[id.String()] = at
		for i, out := range tx.TxOut {
			f.outputs[wire.OutPoint{Hash: id, Index: uint32(i)}] = out
		}
		for _, in := range tx.TxIn {
			f.spenders[in.PreviousOutPoint] = id.String()
		}
		isSpareCoinbase := at.height > 20 && at.pos == 0 && at.height%50 != 0 // which would crowd out the payments
		if !isSpareCoinbase && !slices.ContainsFunc(tx.TxOut, isForeign) {
			f.txs = append(f.txs, tx)
		}
	}
	for height, block := range w.Blocks[1:] {
		for pos, tx := range block.Transactions {
			add(tx, place{height + 1, pos})
		}
	}
	for _, tx := range w.Mempool {
		add(tx, place{})
	}
	return f
}

// amounts gives what each transaction adds to a script's balance, by txid, and all that the chain has paid it.
func (f *facts) amounts(script []byte) (amounts map[string]int64, received int64) {
	amounts = map[string]int64{}
	for point, out := range f.outputs {
		if !bytes.Equal(out.PkScript, script) {
			continue
		}
		funder := point.Hash.String()
		amounts[funder] += out.Value
		amounts[f.spenders[point]] -= out.Value
		if f.places[funder].height > 0 {
			received += out.Value
		}
	}
	return amounts, received
}

// fee is 0 for a coinbase.
func (f *facts) fee(tx *wire.MsgTx) (fee int64) {
	for _, in := range tx.TxIn {
		prevout := f.outputs[in.PreviousOutPoint]
		if prevout == nil {
			return 0
		}
		fee += prevout.Value
	}
	for _, out := range tx.TxOut {
		fee -= out.Value
	}
	return fee
}
