package esplora

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"electrod/internal/chain"
	"electrod/query"
)

// Esplora's page sizes, and the most coins that one reply lists.
const (
	chainPage   = 25
	mempoolPage = 50
	maxUTXOs    = 5000
)

// scriptInPath reads an address or a script hash. Esplora's are in digest order, the reverse of Electrum's.
func (r *request) scriptInPath() (chain.ScriptHash, error) {
	address := r.http.PathValue("address")
	if address == "" {
		hash, err := hashInPath[chain.ScriptHash](r, "scripthash")
		slices.Reverse(hash[:])
		return hash, err
	}
	hash, err := r.Network.AddressHash(address)
	if err != nil {
		return hash, refuse(http.StatusBadRequest, "%v", err)
	}
	return hash, nil
}

// ofScript makes a route about the script that the path names.
func ofScript(describe func(*request, chain.ScriptHash) (any, error)) route {
	return func(r *request) (any, error) {
		hash, err := r.scriptInPath()
		if err != nil {
			return nil, err
		}
		return describe(r, hash)
	}
}

func (r *request) scriptStats(hash chain.ScriptHash) (any, error) {
	confirmed, err := r.view.ConfirmedTotals(r.ctx, hash)
	if errors.Is(err, query.ErrTooManyToTotal) {
		return nil, refuse(http.StatusBadRequest, "%v; its /txs and /utxo routes still work", err)
	}
	if errors.Is(err, query.ErrTooSlow) {
		return nil, refuse(http.StatusServiceUnavailable, "this address is still being totalled; ask again to go on")
	}
	if err != nil {
		return nil, err
	}
	unconfirmed := r.view.MempoolTotals(r.view.ScriptID(hash))
	result := map[string]any{"chain_stats": formatTotals(confirmed), "mempool_stats": formatTotals(unconfirmed)}
	for _, name := range []string{"address", "scripthash"} {
		given := r.http.PathValue(name)
		if given != "" {
			result[name] = given
		}
	}
	return result, nil
}

func (r *request) allTxs(hash chain.ScriptHash) (any, error) {
	last, position, err := r.lastSeen()
	if err != nil {
		return nil, err
	}
	script := r.view.ScriptID(hash)
	var unconfirmed []query.HistoryEntry
	if position == nil {
		unconfirmed = r.view.LatestUnconfirmed(script, last, mempoolPage)
	}
	confirmed, err := r.view.LatestConfirmed(script, position, chainPage)
	if err != nil {
		return nil, err
	}
	return r.page(txIDsOf(slices.Concat(unconfirmed, confirmed)))
}

func (r *request) mempoolTxs(hash chain.ScriptHash) (any, error) {
	return r.page(txIDsOf(r.view.LatestUnconfirmed(r.view.ScriptID(hash), chain.TxID{}, mempoolPage)))
}

func (r *request) chainTxs(hash chain.ScriptHash) (any, error) {
	_, position, err := r.lastSeen()
	if err != nil {
		return nil, err
	}
	confirmed, err := r.view.LatestConfirmed(r.view.ScriptID(hash), position, chainPage)
	if err != nil {
		return nil, err
	}
	return r.page(txIDsOf(confirmed))
}

// lastSeen is where the page before ended. Its position is nil for the first page, and in the mempool.
func (r *request) lastSeen() (id chain.TxID, position *query.TxPosition, err error) {
	given := cmp.Or(r.http.PathValue("txid"), r.http.URL.Query().Get("after_txid"))
	if given == "" {
		return id, nil, nil
	}
	id, err = chain.ParseHash[chain.TxID](given)
	if err != nil {
		return id, nil, refuse(http.StatusBadRequest, "txid must be 64 hexadecimal digits")
	}
	position, err = r.view.Position(id)
	if errors.Is(err, query.ErrTxNotFound) {
		err = errLastSeenIsGone // an empty page would pass for the end of the history
	}
	return id, position, err
}

func txIDsOf(entries []query.HistoryEntry) []chain.TxID {
	ids := make([]chain.TxID, len(entries))
	for i, entry := range entries {
		ids[i] = entry.TxID
	}
	return ids
}

func (r *request) page(ids []chain.TxID) (any, error) {
	txs, err := r.view.Txs().Detailed(r.ctx, ids)
	if err != nil {
		return nil, err
	}
	reply := r.newBody(jsonText)
	reply.list(len(txs), func(i int) { reply.fail(r.writeTx(reply, txs[i])) })
	return reply, nil
}

func (r *request) utxos(hash chain.ScriptHash) (any, error) {
	coins, more, err := r.view.FirstCoins(r.view.ScriptID(hash), maxUTXOs)
	if err != nil {
		return nil, err
	}
	if more {
		return nil, errTooManyCoins
	}
	return formatEach(r, coins, r.formatCoin), nil
}
