package esplora

import (
	"cmp"
	"net/http"
	"slices"

	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

type statsJSON struct {
	TxCount     int          `json:"tx_count"`
	FundedCount int          `json:"funded_txo_count"`
	FundedSum   chain.Amount `json:"funded_txo_sum"`
	SpentCount  int          `json:"spent_txo_count"`
	SpentSum    chain.Amount `json:"spent_txo_sum"`
}

// scriptStats must read every funding transaction, as the index keeps no values of spent coins.
func (r *request) scriptStats() (any, error) {
	hash, id, err := r.script()
	if err != nil {
		return nil, err
	}
	var confirmed statsJSON
	var funding []chain.TxID
	if err := r.view.Chain.History(id, 0, r.view.Chain.Tip().Height+1, func(e store.HistoryEntry) error {
		if confirmed.TxCount++; confirmed.TxCount > maxForStats {
			return refuse(http.StatusBadRequest, "this address has over %d transactions, too many to total; its /txs and /utxo routes still work", maxForStats)
		} else if e.Role&store.Funds != 0 {
			funding = append(funding, e.ID)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if err := r.each(funding, func(tx electrum.PlacedTx) error {
		for _, out := range tx.Outputs {
			if chain.HashScript(out.Script) == hash {
				confirmed.FundedCount, confirmed.FundedSum = confirmed.FundedCount+1, confirmed.FundedSum+out.Value
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	coins, balance, err := r.balance(id)
	confirmed.SpentCount, confirmed.SpentSum = confirmed.FundedCount-coins, confirmed.FundedSum-balance

	result := map[string]any{"chain_stats": confirmed, "mempool_stats": r.mempoolStats(id)}
	for _, name := range []string{"address", "scripthash"} {
		if given := r.http.PathValue(name); given != "" {
			result[name] = given
		}
	}
	return result, err
}

func (r *request) balance(id shortid.ScriptID) (coins int, total chain.Amount, err error) {
	err = r.view.Chain.CoinValues(id, func(value chain.Amount) error {
		coins, total = coins+1, total+value
		return r.meter.Yield()
	})
	return coins, total, err
}

func (r *request) mempoolStats(id shortid.ScriptID) (stats statsJSON) {
	var net chain.Amount
	for _, tx := range r.view.Pool.History(id) {
		stats.TxCount, net = stats.TxCount+1, net+tx.Net(id)
		tx.EachSpent(id, func(shortid.CoinID) { stats.SpentCount++ })
		tx.EachOutput(id, func(_ chain.OutIndex, value chain.Amount) {
			stats.FundedCount, stats.FundedSum = stats.FundedCount+1, stats.FundedSum+value
		})
	}
	stats.SpentSum = stats.FundedSum - net
	return stats
}

// search is the dashboard's. It needs nothing of the node, and works for any depth of history.
func (r *request) search() (any, error) {
	const shown = 50
	_, id, err := r.script()
	if err != nil {
		return nil, err
	}
	type entry struct {
		TxID   chain.TxID   `json:"txid"`
		Height chain.Height `json:"height"`
	}
	history := []entry{}
	for _, tx := range slices.Backward(r.view.Pool.History(id)) {
		history = append(history, entry{tx.ID, 0})
	}
	confirmed, historyErr := r.latest(id, r.chainEnd(), shown+1)
	for _, tx := range confirmed {
		history = append(history, entry{tx.ID, tx.Height})
	}
	coins, moreCoins, coinsErr := r.coins(id, shown)
	_, balance, err := r.balance(id)
	mempool := r.mempoolStats(id)
	return map[string]any{
		"confirmed": balance, "unconfirmed": mempool.FundedSum - mempool.SpentSum, "coins": coins, "more_coins": moreCoins,
		"history": history[:min(len(history), shown)], "more_history": len(history) > shown,
	}, cmp.Or(historyErr, coinsErr, err)
}
