package query

import (
	"context"
	"errors"
	"fmt"

	"electrod/internal/chain"
	"electrod/node"
	"electrod/store"
)

// WithClient says whose request ctx belongs to. Calls to the node are shared evenly between names, so the connections
// of one client should have the same one.
func WithClient(ctx context.Context, name string, trusted bool) context.Context {
	return node.WithClient(ctx, name, trusted)
}

// LimitFetches bounds the pruned blocks that a request may have fetched from peers.
func LimitFetches(ctx context.Context, limit int) context.Context {
	return node.LimitFetches(ctx, limit)
}

// ForSubscriber marks a request of a wallet that has subscribed to its scripts. Its transactions are kept on disk.
func ForSubscriber(ctx context.Context) context.Context { return node.ForSubscriber(ctx) }

// askNode makes a call in its turn. The call may outlast the request, so it must not use the view.
func askNode[T any](ctx context.Context, s *Service, call func(context.Context) (T, error)) (T, error) {
	result, err := node.InTurn(ctx, s.node, call)
	s.reportFault(err)
	return result, tellJob(ctx, err)
}

// reportFault passes a lasting fault of the node on to whoever can mend it.
func (s *Service) reportFault(err error) {
	fault, ok := errors.AsType[*node.Error](err)
	if ok && fault.Fault.Lasting() && s.onNodeFault != nil {
		s.onNodeFault(fault)
	}
}

// explainNodeFault words a fault for a wallet, which should try again only if that can help.
func explainNodeFault(fault *node.Error) *Error {
	switch fault.Fault {
	case node.Crowded, node.Busy:
		return newError(NodeUnavailable, "the server is busy with other calls to its Bitcoin node; try again later")
	case node.Unauthorized:
		return newError(NodeUnavailable, "the server's Bitcoin node refuses the server; %s", tellOperator)
	case node.Forbidden:
		return newError(NodeUnavailable, "the server's Bitcoin node forbids %s; %s", fault.Call, tellOperator)
	case node.WrongChain:
		return newError(NodeUnavailable, "the server's Bitcoin node is on another chain; %s", tellOperator)
	case node.Pruned:
		const text = "the server's Bitcoin node has pruned block %s; its operator can set pruning.fetch or add a " +
			"[[fallback]] node, or you can use another server"
		return newError(NodeUnavailable, text, fault.Block)
	case node.NotFetched:
		const text = "the server's Bitcoin node has pruned block %s, and no peer has sent it yet; try again later"
		return newError(NodeUnavailable, text, fault.Block)
	case node.MissingBlock:
		return newError(NodeUnavailable, "the server's Bitcoin node lacks block %s; %s", fault.Block, tellOperator)
	case node.DamagedBlock:
		const text = "the server's Bitcoin node has a damaged copy of block %s; %s"
		return newError(NodeUnavailable, text, fault.Block, tellOperator)
	}
	return errNodeAway
}

const tellOperator = "tell the server's operator, or use another server"

var errNotTrusted = &Error{NodeUnavailable, "the server's Bitcoin node has pruned the block that this needs, " +
	"which is fetched only for trusted clients; its operator can add you to limits.trusted"}

var errTooManyFetches = &Error{TooCostly,
	"this needs many blocks that the server's Bitcoin node has pruned; some have been fetched, so ask again"}

var errNodeAway = &Error{NodeUnavailable, "the server's Bitcoin node is not available; try again later"}

type txsByID = map[chain.TxID]*chain.Tx

func (s *Service) confirmedTx(ctx context.Context, location chain.TxLocation) (*chain.Tx, error) {
	txs, err := s.confirmedTxs(ctx, []chain.TxLocation{location})
	return txs[location.ID], err
}

// confirmedTxs costs less than asking one by one. It gives what it has got even if it fails.
func (s *Service) confirmedTxs(ctx context.Context, locations []chain.TxLocation) (txsByID, error) {
	txs, err := s.txs.Txs(ctx, locations)
	if errors.Is(err, node.ErrMisplaced) {
		return txs, fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	s.reportFault(err)
	return txs, tellJob(ctx, err)
}
