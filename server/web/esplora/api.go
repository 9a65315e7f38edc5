// Package esplora serves the part of Esplora's HTTP API that wallets and front ends use. It parses requests and
// formats the answers of package query.
package esplora

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/query"
	"electrod/server/limits"
)

// TimeLimit is how long a request may take to work out.
const TimeLimit = time.Minute

// API is what the routes work with.
type API struct {
	Query    *query.Service
	Network  *chain.Network
	MaxBody  size.Bytes
	MaxReply size.Bytes
}

// request is one call on one view.
type request struct {
	*API
	http  *http.Request
	ctx   context.Context
	view  query.View
	meter limits.Meter
}

// A route's result is sent as JSON, unless it is text or []byte.
type (
	route func(*request) (any, error)
	text  string
)

// Register adds the routes to mux.
func (a *API) Register(mux *http.ServeMux) {
	routes := map[string]route{
		"GET /api/tx/{txid}":                 (*request).tx,
		"GET /api/tx/{txid}/status":          (*request).txStatus,
		"GET /api/tx/{txid}/hex":             (*request).txHex,
		"GET /api/tx/{txid}/raw":             (*request).txRaw,
		"GET /api/tx/{txid}/merkle-proof":    (*request).merkleProof,
		"GET /api/tx/{txid}/outspend/{vout}": (*request).outspend,
		"GET /api/tx/{txid}/outspends":       (*request).outspends,
		"POST /api/tx":                       (*request).broadcast,
		"GET /api/blocks/tip/height":         (*request).tipHeight,
		"GET /api/blocks/tip/hash":           (*request).tipHash,
		"GET /api/blocks":                    (*request).recentBlocks,
		"GET /api/blocks/{height}":           (*request).recentBlocks,
		"GET /api/block-height/{height}":     (*request).blockHash,
		"GET /api/block/{hash}":              ofBlock((*request).block),
		"GET /api/block/{hash}/header":       ofBlock((*request).blockHeader),
		"GET /api/block/{hash}/status":       (*request).blockStatus,
		"GET /api/block/{hash}/txids":        ofBlock((*request).blockTxIDs),
		"GET /api/fee-estimates":             (*request).feeEstimates,
		"GET /search/{address}":              ofScript((*request).search),
	}
	for _, prefix := range []string{"GET /api/address/{address}", "GET /api/scripthash/{scripthash}"} {
		routes[prefix] = ofScript((*request).scriptStats)
		routes[prefix+"/txs"] = ofScript((*request).allTxs)
		routes[prefix+"/txs/mempool"] = ofScript((*request).mempoolTxs)
		routes[prefix+"/txs/chain"] = ofScript((*request).chainTxs)
		routes[prefix+"/txs/chain/{txid}"] = ofScript((*request).chainTxs)
		routes[prefix+"/utxo"] = ofScript((*request).utxos)
	}
	for pattern, route := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			limits.Measure(r.Context(), func(meter limits.Meter) func() {
				reply, err := a.answer(route, r, meter)
				return func() { a.send(w, reply, err) }
			})
		})
	}
}

type reply struct {
	contentType string
	body        []byte
}

func (a *API) answer(route route, r *http.Request, meter limits.Meter) (_ reply, err error) {
	defer query.Recover(&err)
	if err := meter.Yield(); err != nil {
		return reply{}, err
	}
	view := a.Query.Acquire(meter)
	defer view.Release()
	if err := view.NeedIndex(); err != nil {
		return reply{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), TimeLimit)
	defer cancel()
	result, err := route(&request{a, r, ctx, view, meter})
	if ctx.Err() != nil {
		return reply{}, errTooSlow
	}
	if err != nil {
		return reply{}, err
	}
	encoded, err := encode(result)
	length := size.Bytes(len(encoded.body))
	if length > a.MaxReply || !meter.Reserve(length) {
		return reply{}, query.ErrTooLarge
	}
	return encoded, err
}

func encode(result any) (reply, error) {
	switch result := result.(type) {
	case text:
		return reply{"text/plain", []byte(result)}, nil
	case []byte:
		return reply{"application/octet-stream", result}, nil
	default:
		body, err := json.Marshal(result)
		return reply{"application/json", body}, err
	}
}

func (a *API) send(w http.ResponseWriter, reply reply, err error) {
	if err != nil {
		failure := a.httpError(err)
		http.Error(w, failure.message, failure.code)
		return
	}
	w.Header().Set("Content-Type", reply.contentType)
	_, _ = w.Write(reply.body)
}

func hashInPath[H ~[32]byte](r *request, name string) (H, error) {
	hash, err := chain.ParseHash[H](r.http.PathValue(name))
	if err != nil {
		return hash, refuse(http.StatusBadRequest, "%s must be 64 hexadecimal digits", name)
	}
	return hash, nil
}

func numberInPath[N chain.Height | chain.OutIndex](r *request, name string) (N, error) {
	n, err := strconv.ParseUint(r.http.PathValue(name), 10, 31)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "%s must be a non-negative integer", name)
	}
	return N(n), nil
}
