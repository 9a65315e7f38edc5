package query

import (
	"bytes"
	"context"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/size"
)

const (
	// maxPrevouts is above the inputs of any one transaction that fits a block.
	maxPrevouts = 25_000
	// prevoutCost is the memory of finding a prevout and keeping it, without its script.
	prevoutCost size.Bytes = 200
)

// DetailedTx is a transaction with the outputs that it spends.
type DetailedTx struct {
	Tx
	Prevouts []chain.Output // one for each input; none for a coinbase
}

// Fee is what the inputs hold beyond the outputs. It is 0 for a coinbase.
func (tx DetailedTx) Fee() (fee chain.Amount) {
	if tx.IsCoinbase() {
		return 0
	}
	for _, prevout := range tx.Prevouts {
		fee += prevout.Value
	}
	for _, out := range tx.Outputs {
		fee -= out.Value
	}
	return fee
}

// Detailed fetches transactions of the view, and then their parents for the outputs that they spend.
// Their memory stays reserved.
func (t Txs) Detailed(ctx context.Context, ids []chain.TxID) ([]DetailedTx, error) {
	txs := make([]DetailedTx, 0, len(ids))
	var inputs int
	err := t.Each(ctx, ids, func(tx Tx) error {
		inputs += len(tx.Inputs)
		if inputs > maxPrevouts {
			return Errorf(TooCostly, "these transactions have over %d inputs; ask for them one by one", maxPrevouts)
		}
		txs = append(txs, DetailedTx{Tx: tx})
		return t.view.meter.Reserve(Footprint(tx.Tx) + prevoutCost*size.Bytes(len(tx.Inputs)))
	})
	if err != nil {
		return nil, err
	}
	return txs, t.FillPrevouts(ctx, txs)
}

// missingPrevout is a prevout that is still to be found.
type missingPrevout struct {
	spender *DetailedTx
	input   int
}

func (m missingPrevout) outPoint() chain.OutPoint { return m.spender.Inputs[m.input] }

// missingPrevouts are listed by the parent that fills them.
type missingPrevouts map[chain.TxID][]missingPrevout

func (t Txs) fill(m missingPrevout, out chain.Output) error {
	if err := t.view.meter.Reserve(size.Bytes(len(out.Script))); err != nil {
		return err
	}
	out.Script = bytes.Clone(out.Script) // or it would keep the whole parent in memory
	m.spender.Prevouts[m.input] = out
	return nil
}

// FillPrevouts fetches each parent once, unless it is among txs.
func (t Txs) FillPrevouts(ctx context.Context, txs []DetailedTx) error {
	open := missingPrevouts{}
	var parents []chain.TxID
	for i := range txs {
		tx := &txs[i]
		if tx.IsCoinbase() {
			continue
		}
		tx.Prevouts = make([]chain.Output, len(tx.Inputs))
		for j, in := range tx.Inputs {
			if open[in.TxID] == nil {
				parents = append(parents, in.TxID)
			}
			open[in.TxID] = append(open[in.TxID], missingPrevout{tx, j})
		}
	}
	fillFrom := func(parent Tx) error {
		for _, m := range open[parent.ID] {
			if err := t.fill(m, parent.Outputs[m.outPoint().Index]); err != nil {
				return err
			}
		}
		delete(open, parent.ID)
		return nil
	}
	for _, tx := range txs {
		if err := fillFrom(tx.Tx); err != nil {
			return err
		}
	}
	if err := t.fillFromPrunedNode(ctx, open); err != nil {
		return err
	}
	parents = slices.DeleteFunc(parents, func(id chain.TxID) bool { return open[id] == nil })
	for group := range slices.Chunk(parents, MostPrefetched) { // which are in no order, unlike a history
		if err := t.eachOfGroup(ctx, group, fillFrom, nil); err != nil {
			return err
		}
	}
	return nil
}
