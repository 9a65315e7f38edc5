package query

import (
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// Balance is what a script holds in the chain, and what the mempool adds to that or takes from it.
type Balance struct {
	Confirmed, Unconfirmed chain.Amount
}

// Balance adds up a script's coins.
func (v View) Balance(script shortid.ScriptID) (Balance, error) {
	confirmed, err := v.confirmedCoins(script)
	if err != nil {
		return Balance{}, err
	}
	balance := Balance{Confirmed: confirmed.Sum}
	for _, tx := range v.pinned.Pool.History(script) {
		balance.Unconfirmed += tx.Net(script)
	}
	return balance, nil
}

// Tally counts outputs and adds up their values.
type Tally struct {
	Count int
	Sum   chain.Amount
}

func (t *Tally) add(value chain.Amount) {
	t.Count++
	t.Sum += value
}

func (v View) confirmedCoins(script shortid.ScriptID) (Tally, error) {
	var coins Tally
	rows := v.CountRows()
	err := v.pinned.Chain.CoinValues(script, func(value chain.Amount) error {
		coins.add(value)
		return rows.Step()
	})
	return coins, err
}

// Coin is an unspent output. Its height is 0 in the mempool.
type Coin = store.Unspent

// Coins visits what a script could spend now: its confirmed coins in chain order and then the mempool's, less any
// that the mempool spends.
func (v View) Coins(script shortid.ScriptID, visit func(Coin) error) error {
	unconfirmed := v.pinned.Pool.History(script)
	spent := map[shortid.CoinID]bool{}
	for _, tx := range unconfirmed {
		tx.EachSpent(script, func(coin shortid.CoinID) { spent[coin] = true })
	}
	key := v.pinned.Chain.Key()
	rows := v.CountRows()
	visitUnlessSpent := func(coin Coin) error {
		if err := rows.Step(); err != nil {
			return err
		}
		if len(spent) > 0 && spent[key.Coin(coin.OutPoint)] {
			return nil
		}
		return visit(coin)
	}
	err := v.pinned.Chain.Unspent(script, visitUnlessSpent)
	for _, tx := range unconfirmed {
		tx.EachOutput(script, func(index chain.OutIndex, value chain.Amount) {
			if err == nil {
				err = visitUnlessSpent(Coin{OutPoint: chain.OutPoint{TxID: tx.ID, Index: index}, Value: value})
			}
		})
	}
	return err
}

// FirstCoins lists up to count of Coins, and reports whether there are more.
func (v View) FirstCoins(script shortid.ScriptID, count int) (coins []Coin, more bool, err error) {
	err = v.Coins(script, func(coin Coin) error {
		if len(coins) == count {
			return errEnough
		}
		coins = append(coins, coin)
		return nil
	})
	if errors.Is(err, errEnough) {
		return coins, true, nil
	}
	return coins, false, err
}
