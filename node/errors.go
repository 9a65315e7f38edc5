package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/btcjson"
)

// Fault is a way in which a node fails. All of them can pass without electrod's help.
type Fault int

// The faults.
const (
	Unreachable  Fault = iota + 1
	Silent             // took a request and did not answer in time
	WarmingUp          // loading its own indexes
	Busy               // its work queue is full
	Unauthorized       // refuses the credentials or this address
	BadReply           // cut short, malformed, or not what was asked for
	MissingBlock       // knows a block's header only
	Refused            // answered a call with an error
)

// Answers reports whether the node is taking calls in spite of the fault, which may be none.
func (f Fault) Answers() bool {
	return f == 0 || f == BadReply || f == MissingBlock || f == Refused
}

// Error is a failure of the node. Its text never holds a credential.
type Error struct {
	Fault Fault
	text  string
	cause error
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// NewError describes a fault.
func NewError(fault Fault, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{fault, err.Error(), errors.Unwrap(err)}
}

func (c *Client) fail(fault Fault, format string, args ...any) *Error {
	return NewError(fault, "the node at %s "+format, append([]any{c.url}, args...)...)
}

func (c *Client) unreachable(cause error) *Error {
	return c.fail(Unreachable, "cannot be reached (%w); start it with server=1, or correct node.url", cause)
}

// FaultOf is 0 for an error that is not the node's.
func FaultOf(err error) Fault {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Fault
	}
	return 0
}

// Rejection returns the node's own words if err is its answer to a call.
func Rejection(err error) (message string, ok bool) {
	if e, ok := errors.AsType[*btcjson.RPCError](err); ok && e.Code != codeWarmup {
		return e.Message, true
	}
	return "", false
}

const (
	codeMisc           btcjson.RPCErrorCode = -1 // a block that is not on disk; btcd's "unimplemented"
	codeNotFound       btcjson.RPCErrorCode = -5
	codeOutOfRange     btcjson.RPCErrorCode = -8
	codeWarmup         btcjson.RPCErrorCode = -28
	codeMethodNotFound btcjson.RPCErrorCode = -32601
	codeInvalidParams  btcjson.RPCErrorCode = -32602
)

func hasCode(err error, codes ...btcjson.RPCErrorCode) bool {
	e, ok := errors.AsType[*btcjson.RPCError](err)
	return ok && slices.Contains(codes, e.Code)
}

// unsupported reports whether the node lacks a method, or its -rpcwhitelist does.
func unsupported(err error) bool {
	return hasCode(err, codeMethodNotFound, codeMisc) || errors.Is(err, errForbidden)
}

func (c *Client) rpcError(method string, e *btcjson.RPCError) error {
	if e.Code == codeWarmup {
		return c.fail(WarmingUp, "is starting (%w)", e)
	}
	return c.fail(Refused, "refused %s: %w", method, e)
}
