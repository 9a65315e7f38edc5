package lookup

import (
	"context"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/report"
	"electrod/query"
)

// addHistory takes the report's transactions in order.
func (b *reportBuilder) addHistory(ctx context.Context, txs []query.TxPosition) error {
	var header chain.Header
	var confirmed []chain.TxID
	for i, tx := range txs {
		entry := report.Entry{TxID: tx.ID, Height: tx.Height}
		if tx.Height > 0 {
			if i == 0 || tx.Height != txs[i-1].Height {
				var err error
				header, err = b.view.Header(tx.Height)
				if err != nil {
					return err
				}
			}
			entry.Time = header.UnixTime()
			confirmed = append(confirmed, tx.ID)
		}
		b.out.History = append(b.out.History, entry)
	}
	b.addUnconfirmedAmounts(b.out.History[len(confirmed):])
	if len(confirmed) > query.MaxCostlyTxs && !b.view.Txs().AreCheap(ctx, txs[len(confirmed)-1]) {
		b.note("Amounts are left out, as %s.", query.CostlyTxs)
		return nil
	}
	entries := b.out.History[:len(confirmed)]
	if err := b.addAmounts(ctx, confirmed, entries); err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e report.Entry) bool { return e.Amount == nil }) {
		b.note("Amounts are left out where they depend on blocks that the node has pruned.")
	}
	addBalances(entries, b.out.Balance.Confirmed)
	return nil
}

// addAmounts reads each transaction once. What one spends of the wallet's, an earlier one has paid it.
// It leaves out the amount of one that is pruned, and of one that spends an output of such a one.
func (b *reportBuilder) addAmounts(ctx context.Context, confirmed []chain.TxID, entries []report.Entry) error {
	coins := map[chain.OutPoint]chain.Amount{}
	pruned := map[chain.TxID]bool{}
	missed := func(id chain.TxID, _ error) {
		pruned[id] = true
		entries = entries[1:]
	}
	visit := func(tx query.Tx) error {
		var amount chain.Amount
		known := true
		for _, in := range tx.Inputs {
			known = known && !pruned[in.TxID]
			amount -= coins[in]
			delete(coins, in)
		}
		for i, out := range tx.Outputs {
			if b.seen[chain.HashScript(out.Script)] {
				coins[chain.OutPoint{TxID: tx.ID, Index: chain.OutIndex(i)}] = out.Value
				amount += out.Value
			}
		}
		if known {
			entries[0].Amount = &amount
		}
		entries = entries[1:]
		return nil
	}
	return b.view.Txs().EachInReach(ctx, confirmed, visit, missed)
}

// addBalances works forwards from nothing, and backwards from the last balance, as far as the amounts are known.
func addBalances(entries []report.Entry, last chain.Amount) {
	var balance chain.Amount
	first := 0
	for ; first < len(entries) && entries[first].Amount != nil; first++ {
		balance += *entries[first].Amount
		entries[first].Balance = new(balance)
	}
	balance = last
	for i := len(entries) - 1; i >= first && entries[i].Amount != nil; i-- {
		entries[i].Balance = new(balance)
		balance -= *entries[i].Amount
	}
}

// addUnconfirmedAmounts needs no raw transaction.
func (b *reportBuilder) addUnconfirmedAmounts(entries []report.Entry) {
	if len(entries) == 0 {
		return
	}
	amounts := map[chain.TxID]chain.Amount{}
	for _, script := range b.used {
		for _, tx := range b.view.Pool().History(script.id) {
			amounts[tx.ID] += tx.Net(script.id)
		}
	}
	balance := b.out.Balance.Confirmed
	for i := range entries {
		balance += amounts[entries[i].TxID]
		entries[i].Amount = new(amounts[entries[i].TxID])
		entries[i].Balance = new(balance)
	}
}
