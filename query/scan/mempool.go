package scan

import (
	"context"
	"errors"
	"maps"
	"slices"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/silent"
	"electrod/node"
	"electrod/query"
	"electrod/sync/mempool"
)

// stepMempool looks at the next transactions, in order of arrival.
func (s *Scan) stepMempool(ctx context.Context, v query.View) (found []Payment, _ State, err error) {
	var txs []*mempool.Tx
	reached := s.arrival
	for tx := range v.Pool().After(s.arrival) {
		reached = tx.Arrival()
		if tx.PaysTaproot && !s.told[tx.ID] {
			txs = append(txs, tx)
		}
		if len(txs) == silent.BatchSize {
			break
		}
	}
	if reached == s.arrival {
		return nil, CaughtUp, nil
	}
	txs, rows, err := unconfirmedRows(ctx, v, txs)
	if err != nil {
		return nil, Waiting, query.Ignoring(err, errNodeIsAhead)
	}
	matches, err := s.match(ctx, rows)
	if err != nil {
		return nil, Waiting, err
	}
	for _, m := range matches {
		tx := txs[m.row]
		if slices.ContainsFunc(m.keys, func(key silent.OutputKey) bool { return paysKey(v, tx, key) }) {
			found = append(found, Payment{0, tx.ID, rows[m.row].Tweak})
			s.told[tx.ID] = true
		}
	}
	s.arrival = reached
	return found, Scanning, nil
}

func paysKey(v query.View, tx *mempool.Tx, key silent.OutputKey) (pays bool) {
	tx.EachOutput(v.ScriptID(chain.HashScript(key.Script())), func(chain.OutIndex, chain.Amount) { pays = true })
	return pays
}

// errNodeIsAhead means that the node has mined a transaction of the view's mempool, or a rival of it.
var errNodeIsAhead = errors.New("the node no longer has a coin that the mempool spends")

// unconfirmedRows gives those of the transactions that have a row, and their rows. It passes over none.
func unconfirmedRows(ctx context.Context, v query.View, txs []*mempool.Tx,
) (with []*mempool.Tx, rows []silent.Row, err error) {
	known := map[chain.TxID]*silent.Row{}
	var unknown []*chain.Tx
	for _, tx := range txs {
		row, saved, err := v.MempoolDB().Tweak(tx.ID)
		if err != nil {
			return nil, nil, err
		}
		known[tx.ID] = row
		if saved {
			continue
		}
		whole, err := v.Txs().Unconfirmed(tx.ID)
		if err != nil {
			return nil, nil, err
		}
		unknown = append(unknown, whole.Tx)
	}
	if err := workOutRows(ctx, v, unknown, known); err != nil {
		return nil, nil, err
	}
	for _, tx := range txs {
		if row := known[tx.ID]; row != nil {
			with = append(with, tx)
			rows = append(rows, *row)
		}
	}
	return with, rows, nil
}

// workOutRows also saves each row beside its transaction, so that no later scan asks the node for it.
func workOutRows(ctx context.Context, v query.View, txs []*chain.Tx, into map[chain.TxID]*silent.Row) error {
	spent, err := spentByUnconfirmed(ctx, v, txs)
	if err != nil {
		return err
	}
	isUnknown := func(in chain.OutPoint) bool {
		_, known := spent[in]
		return !known
	}
	var incomplete error
	for _, tx := range txs {
		if slices.ContainsFunc(tx.Inputs, isUnknown) {
			incomplete = errNodeIsAhead
			continue
		}
		row, err := silent.RowOf(tx, spent)
		if err != nil {
			return err
		}
		into[tx.ID] = row
		if err := v.MempoolDB().PutTweak(tx.ID, row); err != nil {
			return err
		}
	}
	return incomplete
}

// spentByUnconfirmed finds what transactions of the mempool spend. It leaves out the coins that the node no longer has.
func spentByUnconfirmed(ctx context.Context, v query.View, txs []*chain.Tx) (node.Spent, error) {
	var confirmed, fromParents []chain.OutPoint
	for _, tx := range txs {
		for _, in := range tx.Inputs {
			if v.IsUnconfirmed(in.TxID) {
				fromParents = append(fromParents, in)
			} else {
				confirmed = append(confirmed, in)
			}
		}
	}
	spent, err := v.Txs().NodesCoins(ctx, confirmed)
	if node.Declined(err) { // as by a node that forbids gettxout
		spent, err = node.Spent{}, nil
		fromParents = append(fromParents, confirmed...)
	}
	if err != nil {
		return nil, err
	}

	byParent := map[chain.TxID][]chain.OutPoint{}
	for _, out := range fromParents {
		byParent[out.TxID] = append(byParent[out.TxID], out)
	}
	// These are strangers' transactions, and not the wallet's own.
	parents := v.For(caller.LookingUp).WithoutDownloads()
	return spent, parents.Txs().Each(ctx, slices.Collect(maps.Keys(byParent)), func(parent query.Tx) error {
		for _, out := range byParent[parent.ID] {
			output := parent.Outputs[out.Index]
			output.Script = slices.Clone(output.Script) // or it would keep the whole parent in memory
			spent[out] = output
		}
		return nil
	})
}
