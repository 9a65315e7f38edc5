package esplora

import (
	"encoding/json"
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

// worded gives the node's refusal of a method as Esplora does, since clients look in that for the code.
func worded(method string, err error) error {
	rejection, ok := errors.AsType[*query.Rejection](err)
	if !ok {
		return err
	}
	details, _ := json.Marshal(rejection) // a number and a string
	return refuse(http.StatusBadRequest, "%s RPC error: %s", method, details)
}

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
	case query.Invalid, query.Rejected, query.TooCostly, query.Declined:
		return &httpError{http.StatusBadRequest, failure.Message}
	case query.NotReady, query.NodeUnavailable, query.Canceled:
		return &httpError{http.StatusServiceUnavailable, failure.Message}
	default:
		return &httpError{http.StatusInternalServerError, failure.Message}
	}
}
