package query

import (
	"context"
	"errors"
	"fmt"

	"electrod/fetch"
	"electrod/node"
	"electrod/store"
	"electrod/store/mempooldb"
)

// Kind sorts failures by who must act. Each protocol maps the kinds to its own codes.
type Kind int

// The kinds.
const (
	Internal        Kind = iota // a fault of electrod's
	NotReady                    // the index has not caught up
	Invalid                     // what was pasted cannot be understood
	NotFound                    // no such height, block or transaction
	Rejected                    // the node refused a broadcast; the message is its reason
	Declined                    // a broadcast was not relayed, though no rule of the network forbids it
	TooCostly                   // the answer would take too much work or memory
	NodeUnavailable             // the node failed, or did not answer in time
	Damaged                     // the index fails a checksum or contradicts itself
	Canceled                    // the client has gone, or the server is stopping
)

// Error is a failure in words that a client may see.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes one.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// Failures that protocols tell apart from others of their kind. The messages are Esplora's.
var (
	ErrTxNotFound    = &Error{NotFound, "Transaction not found"}
	ErrBlockNotFound = &Error{NotFound, "Block not found"}
	ErrTooLarge      = &Error{TooCostly, "response too large"}
)

// errEnough ends a read early. It never leaves the package.
var errEnough = errors.New("enough")

// Explain sorts any error of a request. The node's address and the index's paths are the operator's business, so
// they go to the log and stay out of the message.
func (s *Service) Explain(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	fault, isNodes := errors.AsType[*node.Error](err)
	switch {
	case errors.Is(err, fetch.ErrNotTrusted):
		return errNotTrusted
	case errors.Is(err, fetch.ErrTooManyDownloads):
		return errTooManyDownloads
	case isNodes:
		return explainNodeFault(fault)
	case errors.Is(err, store.ErrNotFound):
		return &Error{NotFound, err.Error()}
	case errors.Is(err, context.Canceled):
		return &Error{Canceled, "the connection is closing"}
	case errors.Is(err, context.DeadlineExceeded):
		return errNodeAway
	case errors.Is(err, store.ErrDamaged), errors.Is(err, mempooldb.ErrDamaged):
		if s.onDamage != nil {
			s.onDamage(err)
		}
		return &Error{Damaged, "the server's index is damaged; its log says what was found"}
	}
	s.logFailure.Do(func() { s.log.Error("a request failed", "reason", err) })
	return &Error{Internal, "internal error; the server's log has the cause"}
}

// Ignoring gives nil for the error that is expected.
func Ignoring(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
