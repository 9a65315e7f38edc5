package query

import (
	"context"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// maxTxsToTotal bounds the history of a script whose totals are worked out.
const maxTxsToTotal = 2000

// ErrTooManyToTotal is the failure of ConfirmedTotals for a deep history.
var ErrTooManyToTotal = newError(TooCostly, "this address has over %d transactions, too many to total", maxTxsToTotal)

// Totals are all that a script has received and spent, in the chain or in the mempool.
type Totals struct {
	Txs           int
	Funded, Spent Tally
}

// ConfirmedTotals must fetch every transaction that pays the script, as the index keeps no values of spent coins.
func (v View) ConfirmedTotals(ctx context.Context, hash chain.ScriptHash) (Totals, error) {
	var totals Totals
	var funding []chain.TxID
	script := v.ScriptID(hash)
	rows := scan{view: v}
	err := v.pinned.Chain.History(script, 0, v.Tip().Height+1, func(e store.HistoryEntry) error {
		totals.Txs++
		if totals.Txs > maxTxsToTotal {
			return ErrTooManyToTotal
		}
		if e.Role&store.Funds != 0 {
			funding = append(funding, e.ID)
		}
		return rows.step()
	})
	if err != nil {
		return Totals{}, err
	}
	err = v.eachTx(ctx, funding, func(tx Tx) error {
		for _, out := range tx.Outputs {
			if chain.HashScript(out.Script) == hash {
				totals.Funded.add(out.Value)
			}
		}
		return nil
	})
	if err != nil {
		return Totals{}, err
	}
	unspent, err := v.confirmedCoins(script)
	totals.Spent = Tally{totals.Funded.Count - unspent.Count, totals.Funded.Sum - unspent.Sum}
	return totals, err
}

// MempoolTotals covers a script's unconfirmed transactions.
func (v View) MempoolTotals(script shortid.ScriptID) Totals {
	var totals Totals
	var net chain.Amount
	for _, tx := range v.pinned.Pool.History(script) {
		totals.Txs++
		net += tx.Net(script)
		tx.EachSpent(script, func(shortid.CoinID) { totals.Spent.Count++ })
		tx.EachOutput(script, func(_ chain.OutIndex, value chain.Amount) { totals.Funded.add(value) })
	}
	totals.Spent.Sum = totals.Funded.Sum - net
	return totals
}
