package esplora

import (
	"slices"

	"electrod/internal/chain"
)

// search is not Esplora's. It needs nothing of the node, and works for any depth of history.
func (r *request) search(hash chain.ScriptHash) (any, error) {
	const shown = 50
	script := r.view.ScriptID(hash)
	balance, err := r.view.Balance(script)
	if err != nil {
		return nil, err
	}
	coins, moreCoins, err := r.view.FirstCoins(script, shown)
	if err != nil {
		return nil, err
	}
	utxos := make([]utxoJSON, len(coins))
	for i, coin := range coins {
		utxos[i], err = r.formatCoin(coin)
		if err != nil {
			return nil, err
		}
	}
	unconfirmed := r.view.LatestUnconfirmed(script, chain.TxID{}, shown+1)
	confirmed, err := r.view.LatestConfirmed(script, nil, shown+1)
	if err != nil {
		return nil, err
	}
	type entryJSON struct {
		TxID   chain.TxID   `json:"txid"`
		Height chain.Height `json:"height"` // 0 in the mempool
	}
	history := []entryJSON{}
	for _, entry := range slices.Concat(unconfirmed, confirmed) {
		history = append(history, entryJSON{entry.TxID, max(entry.Height, 0)})
	}
	return map[string]any{
		"confirmed":    balance.Confirmed,
		"unconfirmed":  balance.Unconfirmed,
		"coins":        utxos,
		"more_coins":   moreCoins,
		"history":      history[:min(len(history), shown)],
		"more_history": len(history) > shown,
	}, nil
}
