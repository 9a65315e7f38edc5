package electrum

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/size"
	"electrod/query"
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
	errNoMemory        = newError(codeLimitExceeded, "%s", size.ErrShort)
	errUnknownTx       = newError(codeNodeError,
		"No such mempool or blockchain transaction. Use gettransaction for wallet transactions.")
)

// isTooLarge reports whether a reply can never be sent, for the limit on its size or on memory.
func isTooLarge(err error) bool {
	return errors.Is(err, errReplyTooLarge) || errors.Is(err, size.ErrNeverFits)
}

// rejectionPrefix is how Nunchuk knows a rejection. Electrum looks for the node's
// reason anywhere in the text, so this must not hold "version", "dust" or "coinbase".
const rejectionPrefix = "the transaction was rejected by network rules."

// wireError gives any failure the code and the words that this client expects.
func (s *Session) wireError(err error) *jsonrpc2.Error {
	if e, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return e
	}
	if errors.Is(err, query.ErrTxNotFound) {
		return errUnknownTx
	}
	if errors.Is(err, size.ErrShort) {
		return errNoMemory
	}
	if errors.Is(err, size.ErrNeverFits) {
		return errReplyTooLarge
	}
	failure := s.Query.Explain(err)
	switch failure.Kind {
	case query.NotFound, query.Declined:
		return newError(codeBadRequest, "%s", failure.Message)
	case query.Invalid:
		return invalidParams("%s", failure.Message)
	case query.Rejected:
		return newError(codeBadRequest, "%s", s.wordRejection(failure.Message))
	case query.TooCostly:
		return newError(codeLimitExceeded, "%s", failure.Message)
	default:
		return newError(jsonrpc2.CodeInternalError, "%s", failure.Message)
	}
}

// wordRejection words the node's refusal for this client. Sparrow has advice for
// most reasons only if the text starts with them, and for one only after the prefix.
func (s *Session) wordRejection(reason string) string {
	if strings.HasPrefix(s.client, "Sparrow") && !strings.Contains(reason, "mempool min fee not met") {
		return reason
	}
	return rejectionPrefix + "\n\n" + reason
}
