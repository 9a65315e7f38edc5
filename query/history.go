package query

import (
	"cmp"
	"math"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
	"electrod/sync/mempool"
)

// HistoryEntry is a transaction that pays to a script or spends from it.
type HistoryEntry struct {
	TxID   chain.TxID
	Height chain.Height // in the mempool, -1 with an unconfirmed parent and otherwise 0
	Fee    chain.Amount // only in the mempool
}

// Confirmed reports whether the transaction is in a block. The genesis block is in no history.
func (e *HistoryEntry) Confirmed() bool { return e.Height > 0 }

// ThroughMempool is the end of a range of heights that takes in the tip and then the mempool.
const ThroughMempool chain.Height = math.MaxInt32

// History visits a script's transactions from one height up to but without another, oldest first.
func (v View) History(script shortid.ScriptID, from, to chain.Height, visit func(HistoryEntry) error) error {
	rows := v.CountRows()
	err := v.pinned.Chain.History(script, from, to, func(e store.HistoryEntry) error {
		if err := rows.Step(); err != nil {
			return err
		}
		return visit(HistoryEntry{TxID: e.ID, Height: e.Height})
	})
	if err != nil || to != ThroughMempool {
		return err
	}
	return v.MempoolHistory(script, visit)
}

// MempoolHistory visits a script's unconfirmed transactions: height 0 before -1, and then by txid.
func (v View) MempoolHistory(script shortid.ScriptID, visit func(HistoryEntry) error) error {
	rows := v.CountRows()
	for _, tx := range v.pinned.Pool.History(script) {
		if err := rows.Step(); err != nil {
			return err
		}
		if err := visit(HistoryEntry{tx.ID, tx.Height(), tx.Fee}); err != nil {
			return err
		}
	}
	return nil
}

// FirstUse is the first entry of a script's history, or nil.
func (v View) FirstUse(script shortid.ScriptID) (first *HistoryEntry, err error) {
	err = v.History(script, 0, ThroughMempool, func(e HistoryEntry) error {
		first = &e
		return errEnough
	})
	if first != nil {
		return first, nil
	}
	return nil, err
}

// LatestUnconfirmed lists up to count of a script's unconfirmed transactions, the last to arrive first. If before is
// one of the mempool's, it starts after that.
func (v View) LatestUnconfirmed(script shortid.ScriptID, before chain.TxID, count int) (latest []HistoryEntry) {
	txs := v.pinned.Pool.History(script)
	slices.SortFunc(txs, func(a, b *mempool.Tx) int { return cmp.Compare(b.Arrival(), a.Arrival()) })
	limit := v.pinned.Pool.Tx(before)
	for _, tx := range txs {
		if len(latest) < count && (limit == nil || tx.Arrival() < limit.Arrival()) {
			latest = append(latest, HistoryEntry{tx.ID, tx.Height(), tx.Fee})
		}
	}
	return latest
}

// LatestConfirmed lists up to count of a script's transactions before a position, newest first. A nil position
// stands for the end of the chain. It reads back through ever longer ranges of blocks, so a deep history costs no
// more than its end.
func (v View) LatestConfirmed(script shortid.ScriptID, before *TxPosition, count int) ([]HistoryEntry, error) {
	if before == nil {
		before = &TxPosition{Num: v.Tip().Next, Height: v.Tip().Height}
	}
	var latest []HistoryEntry
	rows := v.CountRows()
	to := before.Height + 1
	for span := chain.Height(4); to > 0 && len(latest) < count; span *= 2 {
		var last []HistoryEntry // of this range, at most count
		err := v.pinned.Chain.History(script, to-span, to, func(e store.HistoryEntry) error {
			if e.Num < before.Num {
				last = append(last, HistoryEntry{TxID: e.ID, Height: e.Height})
				last = last[max(0, len(last)-count):]
			}
			return rows.Step()
		})
		if err != nil {
			return nil, err
		}
		slices.Reverse(last)
		latest = append(latest, last...)
		to -= span
	}
	return latest[:min(len(latest), count)], nil
}
