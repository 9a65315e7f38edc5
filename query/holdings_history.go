package query

import (
	"context"

	"electrod/internal/chain"
	"electrod/internal/report"
)

// addHistory takes the report's transactions in order.
func (b *ledger) addHistory(ctx context.Context, txs []TxPosition) error {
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
	if len(confirmed) > maxCostlyTxs && !b.view.areTxsCheap(ctx, txs[0]) {
		b.note("Amounts are left out, as %s.", costlyTxs)
		return nil
	}
	err := b.addAmounts(ctx, confirmed)
	if isOutOfReach(err) {
		b.note("Amounts are left out where they depend on blocks that the node has pruned.")
		return nil
	}
	return err
}

// addAmounts reads each transaction once. What one spends of the wallet's, an earlier one has paid it.
func (b *ledger) addAmounts(ctx context.Context, confirmed []chain.TxID) error {
	coins := map[chain.OutPoint]chain.Amount{}
	entries := b.out.History
	var balance chain.Amount
	return b.view.eachTx(ForSubscriber(ctx), confirmed, func(tx Tx) error {
		var amount chain.Amount
		for _, in := range tx.Inputs {
			amount -= coins[in]
			delete(coins, in)
		}
		for i, out := range tx.Outputs {
			if b.seen[chain.HashScript(out.Script)] {
				coins[chain.OutPoint{TxID: tx.ID, Index: chain.OutIndex(i)}] = out.Value
				amount += out.Value
			}
		}
		balance += amount
		entries[0].Amount = &amount
		entries[0].Balance = new(balance)
		entries = entries[1:]
		return nil
	})
}

// addUnconfirmedAmounts needs no raw transaction.
func (b *ledger) addUnconfirmedAmounts(entries []report.Entry) {
	if len(entries) == 0 {
		return
	}
	amounts := map[chain.TxID]chain.Amount{}
	for _, script := range b.used {
		for _, tx := range b.view.pinned.Pool.History(script.id) {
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
