package query

import (
	"context"
	"errors"
	"fmt"

	"electrod/fetch"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node"
	"electrod/store"
)

// askNode makes a call in its turn. The call may outlast the request, so it must not read from the view.
func askNode[T any](ctx context.Context, v View, call node.Call[T]) (T, error) {
	result, err := node.Queued(ctx, v.service.node, v.who, call)
	return result, v.noteFailure(err)
}

// noteFailure takes the error of a call to the node, or nil, and gives the one to report.
func (v View) noteFailure(err error) error {
	fault, ok := errors.AsType[*node.Error](err)
	if ok && fault.Fault.Lasting() && v.service.onNodeFault != nil { // so that whoever can mend it hears of it
		v.service.onNodeFault(fault)
	}
	return v.job.failOnTimeout(err)
}

// IsPassing reports whether the same question may well be answered a little later.
func IsPassing(err error) bool {
	if fault := node.FaultOf(err); fault != 0 {
		return !fault.Lasting()
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, size.ErrShort)
}

// explainNodeFault words a fault for a wallet, which should try again only if that can help.
func explainNodeFault(fault *node.Error) *Error {
	switch fault.Fault {
	case node.Crowded, node.Busy:
		return Errorf(NodeUnavailable, "the server is busy with other calls to its Bitcoin node; try again later")
	case node.Unauthorized:
		return Errorf(NodeUnavailable, "the server's Bitcoin node refuses the server; %s", TellOperator)
	case node.Forbidden:
		return Errorf(NodeUnavailable, "the server's Bitcoin node forbids %s; %s", fault.Call, TellOperator)
	case node.WrongChain:
		return Errorf(NodeUnavailable, "the server's Bitcoin node is on another chain; %s", TellOperator)
	case node.Pruned:
		const text = "the server's Bitcoin node has pruned block %s; its operator can set pruning.fetch or add a " +
			"[[fallback]] node, or you can use another server"
		return Errorf(NodeUnavailable, text, fault.Block)
	case node.NotFetched:
		const text = "the server's Bitcoin node has pruned block %s, and no peer has sent it yet; try again later"
		return Errorf(NodeUnavailable, text, fault.Block)
	case node.MissingBlock:
		return Errorf(NodeUnavailable, "the server's Bitcoin node lacks block %s; %s", fault.Block, TellOperator)
	case node.DamagedBlock:
		const text = "the server's Bitcoin node has a damaged copy of block %s; %s"
		return Errorf(NodeUnavailable, text, fault.Block, TellOperator)
	}
	return errNodeAway
}

// TellOperator ends a message about what only the operator can mend.
const TellOperator = "tell the server's operator, or use another server"

var errNotTrusted = &Error{NodeUnavailable, "the server's Bitcoin node has pruned the block that this needs, " +
	"which is fetched only for trusted clients; its operator can add you to limits.trusted"}

var errTooManyDownloads = &Error{TooCostly,
	"this needs too many blocks that the server's Bitcoin node has pruned; ask for less, or ask again"}

var errNodeAway = &Error{NodeUnavailable, "the server's Bitcoin node is not available; try again later"}

type txsByID = map[chain.TxID]*chain.Tx

func (t Txs) confirmedTx(ctx context.Context, location chain.TxLocation) (*chain.Tx, error) {
	txs, err := t.confirmedTxs(ctx, []chain.TxLocation{location})
	return txs[location.ID], err
}

// confirmedTxs costs less than asking one by one. It gives what it has got even if it fails.
func (t Txs) confirmedTxs(ctx context.Context, locations []chain.TxLocation) (txsByID, error) {
	txs, err := t.view.service.fetcher.Txs(ctx, t.view.who, locations)
	if errors.Is(err, fetch.ErrMisplaced) {
		return txs, fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return txs, t.view.noteFailure(err)
}
