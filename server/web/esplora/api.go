// Package esplora serves the part of Esplora's HTTP API that wallets and front
// ends use, from the same views as the Electrum methods.
package esplora

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node"
	"electrod/server/limits"
	"electrod/store"
	"electrod/sync/view"
)

// TimeLimit is how long a request may take to work out.
const TimeLimit = time.Minute

// Blocks is what the index does not hold about blocks.
type Blocks interface {
	// BlockHeight is -1 for a block that the node does not know.
	BlockHeight(context.Context, chain.BlockHash) (chain.Height, error)
	BlockSize(context.Context, chain.BlockHash) (chain.BlockSize, error)
}

// API shares the Electrum service's views, backend and caches.
type API struct {
	*electrum.Service
	Blocks  Blocks
	MaxBody size.Bytes
}

// request is one call on one view.
type request struct {
	*API
	http  *http.Request
	ctx   context.Context
	view  *view.View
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
		"GET /api/blocks/tip/height":         func(r *request) (any, error) { return text(fmt.Sprint(r.view.Chain.Tip().Height)), nil },
		"GET /api/blocks/tip/hash":           func(r *request) (any, error) { return text(r.view.Chain.Tip().Hash.String()), nil },
		"GET /api/blocks":                    (*request).recentBlocks,
		"GET /api/blocks/{height}":           (*request).recentBlocks,
		"GET /api/block-height/{height}":     (*request).blockHash,
		"GET /api/block/{hash}":              ofBlock((*request).block),
		"GET /api/block/{hash}/header":       ofBlock((*request).blockHeader),
		"GET /api/block/{hash}/status":       (*request).blockStatus,
		"GET /api/block/{hash}/txids":        ofBlock((*request).blockTxIDs),
		"GET /api/fee-estimates":             (*request).feeEstimates,
		"GET /search/{address}":              (*request).search,
	}
	for _, prefix := range []string{"GET /api/address/{address}", "GET /api/scripthash/{scripthash}"} {
		routes[prefix] = (*request).scriptStats
		routes[prefix+"/txs"] = scriptTxs(true, true)
		routes[prefix+"/txs/mempool"] = scriptTxs(true, false)
		routes[prefix+"/txs/chain"] = scriptTxs(false, true)
		routes[prefix+"/txs/chain/{txid}"] = scriptTxs(false, true)
		routes[prefix+"/utxo"] = (*request).utxos
	}
	for pattern, route := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			limits.Measure(r.Context(), func(meter limits.Meter) func() {
				kind, body, err := a.answer(route, r, meter)
				return func() {
					if err != nil {
						e := a.classify(err)
						http.Error(w, e.message, e.code)
						return
					}
					w.Header().Set("Content-Type", kind)
					_, _ = w.Write(body)
				}
			})
		})
	}
}

func (a *API) answer(route route, r *http.Request, meter limits.Meter) (kind string, body []byte, err error) {
	if err := meter.Yield(); err != nil {
		return "", nil, err
	}
	v := a.Feed.Acquire()
	defer v.Release()
	if v == nil || !v.Ready {
		return "", nil, refuse(http.StatusServiceUnavailable, "electrod is not ready: %s", a.Progress.Report())
	}
	ctx, cancel := context.WithTimeout(r.Context(), TimeLimit)
	defer cancel()
	result, err := route(&request{a, r, ctx, v, meter})
	if ctx.Err() != nil {
		return "", nil, refuse(http.StatusServiceUnavailable, "this took over %s; a node with txindex=1 makes it much faster", TimeLimit)
	} else if err != nil {
		return "", nil, err
	}
	switch result := result.(type) {
	case text:
		kind, body = "text/plain", []byte(result)
	case []byte:
		kind, body = "application/octet-stream", result
	default:
		kind = "application/json"
		body, err = json.Marshal(result)
	}
	if length := size.Bytes(len(body)); length > a.Limits.Reply || !meter.Reserve(length) {
		return "", nil, errTooLarge
	}
	return kind, body, err
}

type httpError struct {
	code    int
	message string
}

func (e *httpError) Error() string { return e.message }

func refuse(code int, format string, args ...any) *httpError {
	return &httpError{code, fmt.Sprintf(format, args...)}
}

var errTooLarge = refuse(http.StatusBadRequest, "response too large")

func (a *API) classify(err error) *httpError {
	if e, ok := errors.AsType[*httpError](err); ok {
		return e
	}
	code := http.StatusInternalServerError
	if errors.Is(err, store.ErrNotFound) {
		code = http.StatusNotFound
	} else if node.FaultOf(err) != 0 {
		code = http.StatusServiceUnavailable
	}
	return &httpError{code, a.WireError(err).Message}
}

func hashIn[H ~[32]byte](r *request, name string) (H, error) {
	hash, err := chain.ParseHash[H](r.http.PathValue(name))
	if err != nil {
		return hash, refuse(http.StatusBadRequest, "%s must be 64 hexadecimal digits", name)
	}
	return hash, nil
}

func (r *request) number(name string) (int, error) {
	n, err := strconv.ParseUint(r.http.PathValue(name), 10, 31)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "%s must be a non-negative integer", name)
	}
	return int(n), nil
}
