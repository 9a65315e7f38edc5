package query

import (
	"context"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/silent"
	"electrod/node"
	"electrod/sync/mempool"
)

// mempoolRows bounds the tweaks of unconfirmed transactions that are kept for other scans. Each takes 200 bytes.
const mempoolRows = 20_000

// stepMempool looks at the next transactions, in order of arrival.
func (s *Scan) stepMempool(ctx context.Context, v View) (found []Payment, _ ScanState, err error) {
	var txs []*mempool.Tx
	reached := s.arrival
	for tx := range v.pinned.Pool.After(s.arrival) {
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
	txs, rows, err := v.unconfirmedRows(ctx, txs)
	if err != nil {
		return nil, Waiting, err
	}
	matches, err := s.match(ctx, v.service, rows)
	if err != nil {
		return nil, Waiting, err
	}
	for _, m := range matches {
		tx := txs[m.row]
		if slices.ContainsFunc(m.keys, func(key silent.OutputKey) bool { return v.pays(tx, key) }) {
			found = append(found, Payment{0, tx.ID, rows[m.row].Tweak})
			s.told[tx.ID] = true
		}
	}
	s.arrival = reached
	return found, Scanning, nil
}

func (v View) pays(tx *mempool.Tx, key silent.OutputKey) (pays bool) {
	tx.EachOutput(v.ScriptID(chain.HashScript(key.Script())), func(chain.OutIndex, chain.Amount) { pays = true })
	return pays
}

// unconfirmedRows gives those of the transactions that have a row, and their rows.
func (v View) unconfirmedRows(
	ctx context.Context, txs []*mempool.Tx,
) (with []*mempool.Tx, rows []silent.Row, err error) {
	known := map[chain.TxID]*silent.Row{}
	var unknown []*chain.Tx
	for _, tx := range txs {
		row, cached := v.service.mempoolRows.Get(tx.ID)
		known[tx.ID] = row
		if cached {
			continue
		}
		whole, err := v.unconfirmedTx(tx.ID)
		if err != nil {
			return nil, nil, err
		}
		unknown = append(unknown, whole.Tx)
	}
	spent, err := v.spentByUnconfirmed(ctx, unknown)
	if err != nil {
		return nil, nil, err
	}
	for _, tx := range unknown {
		row, err := silent.RowOf(tx, spent)
		if err == nil { // or else the node has mined it or a rival, as a later view will show
			known[tx.ID] = row
			v.service.mempoolRows.Add(tx.ID, row)
		}
	}
	for _, tx := range txs {
		if row := known[tx.ID]; row != nil {
			with = append(with, tx)
			rows = append(rows, *row)
		}
	}
	return with, rows, nil
}

// spentByUnconfirmed finds what transactions of the mempool spend, as far as the node still has those coins.
func (v View) spentByUnconfirmed(ctx context.Context, txs []*chain.Tx) (node.Spent, error) {
	var confirmed []chain.OutPoint
	byParent := map[chain.TxID][]chain.OutPoint{}
	for _, tx := range txs {
		for _, in := range tx.Inputs {
			if v.pinned.Pool.Tx(in.TxID) == nil {
				confirmed = append(confirmed, in)
			} else {
				byParent[in.TxID] = append(byParent[in.TxID], in)
			}
		}
	}
	spent, err := v.nodesCoins(ctx, confirmed)
	if err != nil {
		return nil, err
	}
	for id, outs := range byParent {
		parent, err := v.unconfirmedTx(id)
		if err != nil {
			return nil, err
		}
		for _, out := range outs {
			output := parent.Outputs[out.Index]
			output.Script = slices.Clone(output.Script) // or it would keep the whole parent in memory
			spent[out] = output
		}
	}
	return spent, nil
}
