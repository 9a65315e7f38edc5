package esplora

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// maxCandidates bounds the transactions fetched in search of spenders. The index
// knows which transactions spend from a script, but not which coin each takes.
const maxCandidates = 2000

type spendJSON struct {
	Spent  bool        `json:"spent"`
	TxID   *chain.TxID `json:"txid,omitempty"`
	Vin    *int        `json:"vin,omitempty"`
	Status *statusJSON `json:"status,omitempty"`
}

func (r *request) outspend() (any, error) {
	index, err := r.number("vout")
	if err != nil {
		return nil, err
	}
	tx, err := r.txInPath()
	if err != nil || index >= len(tx.Outputs) {
		return spendJSON{}, err
	}
	return r.spendOf(tx, index, new(maxCandidates))
}

func (r *request) outspends() (any, error) {
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	spends, allowance := make([]spendJSON, len(tx.Outputs)), maxCandidates
	for i := 0; i < len(spends) && err == nil; i++ {
		spends[i], err = r.spendOf(tx, i, &allowance)
	}
	return spends, err
}

var errEnough = errors.New("enough")

func (r *request) spendOf(tx electrum.PlacedTx, index int, allowance *int) (spend spendJSON, err error) {
	out, key := chain.OutPoint{TxID: tx.ID, Index: chain.OutIndex(index)}, r.view.Chain.Key()
	if tx.Outputs[index].Unspendable() || (tx.Place != nil && tx.Place.Height == 0) {
		return spend, r.meter.Yield()
	}
	candidates, err := r.candidates(tx, key.Script(chain.HashScript(tx.Outputs[index].Script)), key.Coin(out), *allowance)
	if err != nil || len(candidates) == 0 {
		return spend, err
	}
	err = r.each(candidates, func(spender electrum.PlacedTx) error {
		vin := slices.Index(spender.Inputs, out)
		if *allowance--; vin < 0 {
			return nil
		}
		status, err := r.statusOf(spender)
		spend = spendJSON{true, &spender.ID, &vin, &status}
		return cmp.Or(err, errEnough)
	})
	if errors.Is(err, errEnough) {
		return spend, nil
	}
	return spend, cmp.Or(err, error(refuse(http.StatusBadRequest,
		"output %d is spent, but its address is too busy to find by what: more than %d transactions would have to be read", index, maxCandidates)))
}

// candidates lists transactions of which the spender is one, unless there are too many. None means unspent.
func (r *request) candidates(tx electrum.PlacedTx, script shortid.ScriptID, coin shortid.CoinID, most int) (ids []chain.TxID, err error) {
	for _, unconfirmed := range r.view.Pool.History(script) {
		unconfirmed.EachSpent(script, func(spent shortid.CoinID) {
			if spent == coin {
				ids = append(ids, unconfirmed.ID)
			}
		})
	}
	if len(ids) > 0 || tx.Place == nil {
		return ids, r.meter.Yield()
	}
	if unspent, err := r.view.Chain.Coin(coin); unspent != nil || err != nil {
		return nil, cmp.Or(err, r.meter.Yield())
	}
	err = r.view.Chain.History(script, tx.Place.Height, r.view.Chain.Tip().Height+1, func(e store.HistoryEntry) error {
		if e.Role&store.Spends != 0 && e.Num > tx.Place.Num {
			if ids = append(ids, e.ID); len(ids) >= most {
				return errEnough
			}
		}
		return r.meter.Yield()
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return ids, err
}
