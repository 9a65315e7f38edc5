package esplora

import (
	"errors"
	"fmt"
	"net/http"

	"electrod/internal/size"
	"electrod/query"
)

type httpError struct {
	code    int
	message string
}

func (e *httpError) Error() string { return e.message }

func refuse(code int, format string, args ...any) *httpError {
	return &httpError{code, fmt.Sprintf(format, args...)}
}

var (
	errLastSeenIsGone = refuse(http.StatusUnprocessableEntity,
		"the last txid seen is no longer in the chain; start again from the first page")
	errTooManyCoins = refuse(http.StatusBadRequest,
		"this address has over %d coins; use the Electrum method blockchain.scripthash.listunspent", maxUTXOs)
)

// httpError gives any failure its status and its words.
func (a *API) httpError(err error) *httpError {
	if e, ok := errors.AsType[*httpError](err); ok {
		return e
	}
	if errors.Is(err, size.ErrShort) {
		return &httpError{http.StatusServiceUnavailable, err.Error()}
	}
	if errors.Is(err, size.ErrNeverFits) {
		return refuse(http.StatusBadRequest, "response %v", err)
	}
	failure := a.Query.Explain(err)
	switch failure.Kind {
	case query.NotFound:
		return &httpError{http.StatusNotFound, failure.Message}
	case query.Rejected:
		return &httpError{http.StatusBadRequest, "sendrawtransaction RPC error: " + failure.Message}
	case query.TooCostly, query.Declined:
		return &httpError{http.StatusBadRequest, failure.Message}
	case query.NotReady, query.NodeUnavailable, query.Canceled:
		return &httpError{http.StatusServiceUnavailable, failure.Message}
	default:
		return &httpError{http.StatusInternalServerError, failure.Message}
	}
}
