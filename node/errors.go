package node

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/btcjson"

	"electrod/internal/chain"
)

// Fault is a way in which a call to the node fails. None needs a restart of electrod to pass.
type Fault int

// The faults.
const (
	Unreachable  Fault = iota + 1
	Silent             // took a request and did not answer in time
	WarmingUp          // loading its own indexes
	ShuttingDown       // turns requests away as it stops
	Busy               // its work queue is full
	Crowded            // the node answers, but a wallet's call ran out of time in electrod's own queue
	BadReply           // cut short, malformed, or not what was asked for
	Refused            // answered a call with an error
	NotFetched         // has pruned the Block, and no peer has sent it yet

	Unauthorized // refuses the credentials or this address
	Forbidden    // its rpcwhitelist lacks the Call
	WrongChain   // is on another network than the settings, or another chain than the index
	Pruned       // has deleted the Block
	MissingBlock // never had the Block, or has yet to download it
	DamagedBlock // cannot read the Block, or its copy fails its hashes
)

// Lasting reports whether trying again is of no use until somebody mends the node.
func (f Fault) Lasting() bool {
	return slices.Contains([]Fault{Unauthorized, Forbidden, WrongChain, Pruned, MissingBlock, DamagedBlock}, f)
}

// Answers reports whether the node is taking calls in spite of the fault, which may be none.
func (f Fault) Answers() bool { return f != Busy && !f.away() }

// away reports whether the node may have been restarted or replaced by the time the fault is over.
func (f Fault) away() bool {
	return slices.Contains([]Fault{Unreachable, Silent, WarmingUp, ShuttingDown, Unauthorized}, f)
}

// Error is a failure of the node. Its text gives the cause and any cure, and never holds a credential.
type Error struct {
	Fault Fault
	Call  string          // the RPC method or the REST route, if one is to blame
	Block chain.BlockHash // for the faults that concern one
	text  string
	cause error
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// NewError describes a fault.
func NewError(fault Fault, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Fault: fault, text: err.Error(), cause: errors.Unwrap(err)}
}

func (e *Error) in(call string) *Error {
	e.Call = call
	return e
}

// Of names the block that the fault concerns.
func (e *Error) Of(block chain.BlockHash) *Error {
	e.Block = block
	return e
}

// fail describes a fault that this node has just shown.
func (c *conn) fail(fault Fault, format string, args ...any) *Error {
	if fault.away() {
		c.presence.left()
	}
	return NewError(fault, "the node at %s "+format, append([]any{c.endpoint.Load().URL}, args...)...)
}

func (c *conn) unreachable(cause error) *Error {
	return c.fail(Unreachable, "cannot be reached (%w); start it with server=1, or correct %s", cause, c.urlSetting())
}

func (c *conn) urlSetting() string { return c.endpoint.Load().setting("url") }

// FaultOf is 0 for an error that is not the node's.
func FaultOf(err error) Fault {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Fault
	}
	return 0
}

// Rejection returns the node's own words if err is its answer to a call.
func Rejection(err error) (message string, ok bool) {
	e, ok := errors.AsType[*btcjson.RPCError](err)
	if !ok || FaultOf(err) != Refused {
		return "", false
	}
	return e.Message, true
}

// RejectionCode is the node's number for a Rejection.
func RejectionCode(err error) int {
	e, _ := errors.AsType[*btcjson.RPCError](err)
	return int(cmp.Or(e, new(btcjson.RPCError)).Code)
}

const (
	codeMisc           btcjson.RPCErrorCode = -1 // a block that is not on disk; btcd's "unimplemented"
	codeNotFound       btcjson.RPCErrorCode = -5
	codeOutOfRange     btcjson.RPCErrorCode = -8
	codeNotConnected   btcjson.RPCErrorCode = -9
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

// Declined reports whether the node is there, and will not answer a call that electrod can do without.
func Declined(err error) bool { return FaultOf(err) == Refused || unsupported(err) }

func (c *conn) rpcError(method string, e *btcjson.RPCError) error {
	switch {
	case e.Code == codeWarmup:
		return c.fail(WarmingUp, "is starting (%w)", e).in(method)
	case e.Code == codeNotConnected && e.Message == "Shutting down":
		return c.fail(ShuttingDown, "is shutting down").in(method)
	}
	return c.fail(Refused, "refused %s: %w", method, e).in(method)
}

// IsAway reports whether an error shows a node that is down, starting or busy, which is to be waited out.
func IsAway(err error) bool {
	fault := FaultOf(err)
	return !fault.Answers() && !fault.Lasting()
}
