package esplora

import (
	"net/http"
	"slices"
	"strings"

	"electrod/server/limits"
)

// Register adds the routes to mux. remoteOf says where a request comes from.
func (a *API) Register(mux *http.ServeMux, remoteOf func(*http.Request) limits.Remote) {
	add := func(pattern string, answer route, parameters ...string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := checkParameters(r, parameters); err != nil {
				a.sendError(w, err)
				return
			}
			a.serve(answer, remoteOf(r), w, r)
		})
	}
	for pattern, answer := range map[string]route{
		"GET /api/tx/{txid}":                   (*request).tx,
		"GET /api/tx/{txid}/status":            (*request).txStatus,
		"GET /api/tx/{txid}/hex":               (*request).txHex,
		"GET /api/tx/{txid}/raw":               (*request).txRaw,
		"GET /api/tx/{txid}/merkle-proof":      (*request).merkleProof,
		"GET /api/tx/{txid}/merkleblock-proof": (*request).merkleBlock,
		"GET /api/tx/{txid}/outspend/{vout}":   (*request).outspend,
		"GET /api/tx/{txid}/outspends":         (*request).outspends,
		"POST /api/tx":                         (*request).broadcast,
		"POST /api/txs/package":                (*request).broadcastPackage,
		"GET /api/blocks/tip/height":           (*request).tipHeight,
		"GET /api/blocks/tip/hash":             (*request).tipHash,
		"GET /api/blocks":                      (*request).recentBlocks,
		"GET /api/blocks/{$}":                  (*request).recentBlocks,
		"GET /api/blocks/{height}":             (*request).recentBlocks,
		"GET /api/block-height/{height}":       (*request).blockHash,
		"GET /api/block/{hash}":                ofBlock((*request).block),
		"GET /api/block/{hash}/header":         ofBlock((*request).blockHeader),
		"GET /api/block/{hash}/raw":            ofBlock((*request).rawBlock),
		"GET /api/block/{hash}/txids":          ofBlock((*request).blockTxIDs),
		"GET /api/block/{hash}/txid/{index}":   ofBlock((*request).blockTxID),
		"GET /api/block/{hash}/txs":            ofBlock((*request).blockTxs),
		"GET /api/block/{hash}/txs/{$}":        ofBlock((*request).blockTxs),
		"GET /api/block/{hash}/txs/{index}":    ofBlock((*request).blockTxs),
		"GET /api/block/{hash}/status":         (*request).blockStatus,
		"GET /api/mempool":                     (*request).mempool,
		"GET /api/mempool/txids":               (*request).mempoolTxIDs,
		"GET /api/mempool/recent":              (*request).recentTxs,
		"GET /api/fee-estimates":               (*request).feeEstimates,
		"GET /api/v1/fees/recommended":         (*request).recommendedFees,
	} {
		add(pattern, answer)
	}
	for _, prefix := range []string{"GET /api/address/{address}", "GET /api/scripthash/{scripthash}"} {
		add(prefix, ofScript((*request).scriptStats))
		add(prefix+"/txs", ofScript((*request).allTxs), "after_txid")
		add(prefix+"/txs/mempool", ofScript((*request).mempoolTxs))
		add(prefix+"/txs/chain", ofScript((*request).chainTxs), "after_txid")
		add(prefix+"/txs/chain/{txid}", ofScript((*request).chainTxs))
		add(prefix+"/utxo", ofScript((*request).utxos))
	}
	add("POST /api/lookup", (*request).lookUp, "gap", "format", "stamp")
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		mux.HandleFunc(method+" /api/", func(w http.ResponseWriter, _ *http.Request) { a.sendError(w, errNoRoute) })
	}
}

// errNoRoute is not 404, which clients take for "no such block" or "not confirmed".
var errNoRoute = refuse(http.StatusNotImplemented,
	"electrod does not serve this route; its manual lists those that it does")

// checkParameters refuses one that might be meant to change the answer. "_" is how browsers get round a cache.
func checkParameters(r *http.Request, honoured []string) error {
	for name := range r.URL.Query() {
		if name != "_" && !slices.Contains(honoured, name) {
			taken := strings.Join(append(honoured, "none other"), ", ")
			return refuse(http.StatusBadRequest, "a parameter in the URL would be ignored; this route takes: %s", taken)
		}
	}
	return nil
}
