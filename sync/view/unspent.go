package view

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// Unspent visits the coins that a script could spend now: the confirmed ones in
// chain order, then the mempool's at height 0, less any that the mempool spends.
func (v *View) Unspent(script shortid.ScriptID, visit func(store.Unspent) error) error {
	unconfirmed := v.Pool.History(script)
	if len(unconfirmed) == 0 {
		return v.Chain.Unspent(script, visit)
	}
	spent := map[shortid.CoinID]bool{}
	for _, tx := range unconfirmed {
		tx.EachSpent(script, func(coin shortid.CoinID) { spent[coin] = true })
	}
	unlessSpent := func(coin store.Unspent) error {
		if spent[v.Chain.Key().Coin(coin.OutPoint)] {
			return nil
		}
		return visit(coin)
	}
	err := v.Chain.Unspent(script, unlessSpent)
	for _, tx := range unconfirmed {
		tx.EachOutput(script, func(index chain.OutIndex, value chain.Amount) {
			if err == nil {
				err = unlessSpent(store.Unspent{OutPoint: chain.OutPoint{TxID: tx.ID, Index: index}, Value: value})
			}
		})
	}
	return err
}
