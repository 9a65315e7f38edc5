package electrum

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/node"
	"electrod/store"
)

// Codes beyond JSON-RPC's own, as ElectrumX and Fulcrum use them.
const (
	codeBadRequest      = 1
	codeNodeError       = 2
	codeLimitExceeded   = 4
	codeHistoryTooLarge = 10001
)

func newError(code int64, format string, args ...any) *jsonrpc2.Error {
	return &jsonrpc2.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalidParams(format string, args ...any) *jsonrpc2.Error {
	return newError(jsonrpc2.CodeInvalidParams, format, args...)
}

// Wallets match these texts.
var (
	errHistoryTooLarge = newError(codeHistoryTooLarge, "history too large")
	errReplyTooLarge   = newError(jsonrpc2.CodeInvalidRequest, "response too large; ask for less at a time")
	errBatchTooLarge   = newError(codeLimitExceeded, "Batch limit exceeded")
	errUnknownTx       = newError(codeNodeError, "No such mempool or blockchain transaction. Use gettransaction for wallet transactions.")
)

const failureLogInterval = time.Minute

// WireError sorts an error by who must act. The node's address and the index's
// paths are the operator's business, and stay out of replies.
func (s *Service) WireError(err error) *jsonrpc2.Error {
	if e, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return e
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return newError(codeBadRequest, "%v", err)
	case errors.Is(err, context.Canceled):
		return newError(jsonrpc2.CodeInternalError, "the connection is closing")
	case node.FaultOf(err) != 0, errors.Is(err, context.DeadlineExceeded):
		return newError(jsonrpc2.CodeInternalError, "the server's Bitcoin node is not available; try again later")
	}
	s.logFailure.Do(func() { s.Log.Error("a request failed", "reason", err) })
	if errors.Is(err, store.ErrDamaged) {
		return newError(jsonrpc2.CodeInternalError, "the server's index is damaged; its log names the file")
	}
	return newError(jsonrpc2.CodeInternalError, "internal error; the server's log has the cause")
}
