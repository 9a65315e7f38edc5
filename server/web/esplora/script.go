package esplora

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// Esplora's page sizes, and the bounds on what a deep history makes costly.
const (
	chainPage   = 25
	mempoolPage = 50
	maxUTXOs    = 5000
	maxForStats = 2000 // transactions
)

// script reads an address or a script hash. Esplora's are in digest order, the reverse of Electrum's.
func (r *request) script() (hash chain.ScriptHash, id shortid.ScriptID, err error) {
	if address := r.http.PathValue("address"); address != "" {
		if hash, err = r.Network.AddressHash(address); err != nil {
			err = refuse(http.StatusBadRequest, "%v", err)
		}
	} else {
		hash, err = hashIn[chain.ScriptHash](r, "scripthash")
		slices.Reverse(hash[:])
	}
	return hash, r.view.Chain.Key().Script(hash), err
}

// latest lists a script's last transactions below end, newest first. It reads
// back through ever longer ranges of blocks, so a deep history costs no more than its end.
func (r *request) latest(id shortid.ScriptID, end store.TxPosition, count int) (found []store.TxPosition, err error) {
	for to, span := end.Height+1, chain.Height(4); to > 0 && len(found) < count && err == nil; to, span = to-span, 2*span {
		var last []store.TxPosition
		err = r.view.Chain.History(id, to-span, to, func(e store.HistoryEntry) error {
			if e.Num < end.Num {
				last = append(last[max(0, len(last)+1-count):], e.TxPosition)
			}
			return r.meter.Yield()
		})
		slices.Reverse(last)
		found = append(found, last...)
	}
	return found[:min(len(found), count)], err
}

func (r *request) chainEnd() store.TxPosition {
	return store.TxPosition{Num: r.view.Chain.Tip().Next, Height: r.view.Chain.Tip().Height}
}

func scriptTxs(fromMempool, fromChain bool) route {
	return func(r *request) (any, error) {
		_, id, err := r.script()
		if err != nil {
			return nil, err
		}
		var ids []chain.TxID
		for _, tx := range slices.Backward(r.view.Pool.History(id)) {
			if fromMempool && len(ids) < mempoolPage {
				ids = append(ids, tx.ID)
			}
		}
		end := r.chainEnd()
		if r.http.PathValue("txid") != "" {
			// An empty page would pass for the end of the history.
			last, err := r.placeInPath()
			switch {
			case errors.Is(err, errNoTx):
				return nil, refuse(http.StatusUnprocessableEntity, "the last txid seen is no longer in the chain; start again from the first page")
			case err != nil:
				return nil, err
			case last.Place != nil: // after an unconfirmed one, the chain starts from its top
				end = *last.Place
			}
		}
		if fromChain {
			confirmed, err := r.latest(id, end, chainPage)
			if err != nil {
				return nil, err
			}
			for _, tx := range confirmed {
				ids = append(ids, tx.ID)
			}
		}
		return r.detail(ids)
	}
}

type utxoJSON struct {
	TxID   chain.TxID     `json:"txid"`
	Vout   chain.OutIndex `json:"vout"`
	Status statusJSON     `json:"status"`
	Value  chain.Amount   `json:"value"`
}

// coins lists up to most, and reports whether there are more.
func (r *request) coins(id shortid.ScriptID, most int) (coins []utxoJSON, more bool, err error) {
	coins = []utxoJSON{}
	err = r.view.Unspent(id, func(coin store.Unspent) (err error) {
		if len(coins) == most {
			return errEnough
		}
		utxo := utxoJSON{TxID: coin.TxID, Vout: coin.Index, Value: coin.Value}
		if coin.Height > 0 {
			utxo.Status, err = r.confirmedAt(coin.Height)
		}
		coins = append(coins, utxo)
		return cmp.Or(err, r.meter.Yield())
	})
	if errors.Is(err, errEnough) {
		return coins, true, nil
	}
	return coins, false, err
}

func (r *request) utxos() (any, error) {
	_, id, err := r.script()
	if err != nil {
		return nil, err
	}
	coins, more, err := r.coins(id, maxUTXOs)
	if more {
		err = refuse(http.StatusBadRequest, "this address has over %d coins; use the Electrum method blockchain.scripthash.listunspent", maxUTXOs)
	}
	return coins, err
}
