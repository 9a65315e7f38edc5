package esplora

import (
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
	script := r.view.ScriptID(hash)
	unconfirmed := r.view.LatestUnconfirmed(script, mempoolPage)
	confirmed, err := r.view.LatestConfirmed(script, nil, chainPage)
	if err != nil {
		return nil, err
	}
	return r.page(slices.Concat(unconfirmed, confirmed))
}

func (r *request) mempoolTxs(hash chain.ScriptHash) (any, error) {
	return r.page(r.view.LatestUnconfirmed(r.view.ScriptID(hash), mempoolPage))
}

func (r *request) chainTxs(hash chain.ScriptHash) (any, error) {
	lastSeen, err := r.lastSeen()
	if err != nil {
		return nil, err
	}
	confirmed, err := r.view.LatestConfirmed(r.view.ScriptID(hash), lastSeen, chainPage)
	if err != nil {
		return nil, err
	}
	return r.page(confirmed)
}

// lastSeen is where the page before ended. It is nil for the first page, and after an unconfirmed transaction.
func (r *request) lastSeen() (*query.TxPosition, error) {
	if r.http.PathValue("txid") == "" {
		return nil, nil
	}
	position, err := r.positionInPath()
	if errors.Is(err, query.ErrTxNotFound) {
		return nil, errLastSeenIsGone // an empty page would pass for the end of the history
	}
	return position, err
}

func (r *request) page(entries []query.HistoryEntry) (any, error) {
	ids := make([]chain.TxID, len(entries))
	for i, entry := range entries {
		ids[i] = entry.TxID
	}
	txs, err := r.view.DetailedTxs(r.ctx, ids)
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
