package query

import (
	"context"
	"encoding/json"
	"slices"

	"electrod/fetch"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store"
)

// TxPosition is where a confirmed transaction is in the chain.
type TxPosition = store.TxPosition

// Tx is a transaction and where it is.
type Tx struct {
	*chain.Tx
	Position *TxPosition // nil while it is unconfirmed
}

// IsCoinbase reports whether the transaction is the first of a block.
func (tx Tx) IsCoinbase() bool { return tx.Position != nil && tx.Position.Pos == 0 }

// IsUnconfirmed reports whether a transaction is in the mempool.
func (v View) IsUnconfirmed(id chain.TxID) bool { return v.pinned.Pool.Tx(id) != nil }

// Position finds a transaction without fetching it. It gives nil for one in the mempool.
func (v View) Position(id chain.TxID) (*TxPosition, error) {
	if v.pinned.Pool.Tx(id) != nil {
		return nil, nil
	}
	positions, err := v.pinned.Chain.FindTx(id)
	if err != nil {
		return nil, err
	}
	if len(positions) == 0 {
		return nil, ErrTxNotFound
	}
	return &positions[0], nil
}

// ConfirmedPosition finds a transaction in the chain. The height only chooses between the positions of a txid that
// was mined twice.
func (v View) ConfirmedPosition(id chain.TxID, height chain.Height) (TxPosition, error) {
	positions, err := v.pinned.Chain.FindTx(id)
	if err != nil {
		return TxPosition{}, err
	}
	if len(positions) == 0 {
		return TxPosition{}, newError(NotFound, "transaction %s is not in a block", id)
	}
	chosen := slices.IndexFunc(positions, func(p TxPosition) bool { return p.Height == height })
	return positions[max(0, chosen)], nil
}

// TxAt finds the transaction at a position in a block.
func (v View) TxAt(height chain.Height, pos int) (TxPosition, error) {
	return v.pinned.Chain.TxAt(height, pos)
}

// Tx fetches a transaction of the view's chain or mempool. Its memory stays reserved.
func (v View) Tx(ctx context.Context, id chain.TxID) (found Tx, err error) {
	err = v.eachTx(ctx, []chain.TxID{id}, func(tx Tx) error {
		found = tx
		return nil
	})
	if err != nil {
		return Tx{}, err
	}
	return found, v.meter.Reserve(Footprint(found.Tx))
}

// eachTx fetches transactions of the view, some at a time, and visits them in order.
func (v View) eachTx(ctx context.Context, ids []chain.TxID, visit func(Tx) error) error {
	return v.eachTxInReach(ctx, ids, visit, nil)
}

// eachTxInReach is eachTx, but passes a transaction that is pruned to missed, if that is set, and goes on.
func (v View) eachTxInReach(ctx context.Context, ids []chain.TxID, visit func(Tx) error, missed missedTx) error {
	for group := range slices.Chunk(ids, PrefetchCount) {
		if err := v.eachOfGroup(ctx, group, visit, missed); err != nil {
			return err
		}
	}
	return nil
}

type missedTx func(id chain.TxID, cause error)

func (v View) eachOfGroup(ctx context.Context, ids []chain.TxID, visit func(Tx) error, missed missedTx) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	prefetched := v.Prefetch(ctx, ids)
	defer v.Discard(prefetched)
	visitIfInView := func(tx Tx) error {
		if tx.Position == nil && v.pinned.Pool.Tx(tx.ID) == nil {
			return ErrTxNotFound
		}
		return visit(tx)
	}
	for _, id := range ids {
		if err := v.Yield(); err != nil {
			return err
		}
		err := v.WithRecentTx(ctx, id, prefetched, visitIfInView)
		if missed != nil && fetch.IsOutOfReach(err) {
			missed(id, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Decoded is the members of the node's description of a transaction, as it sent them.
type Decoded = map[string]json.RawMessage

// WithDecoded passes use the node's description of a transaction's inputs and outputs, and has its memory reserved
// meanwhile.
func (v View) WithDecoded(ctx context.Context, tx *chain.Tx, use func(Decoded) error) error {
	if err := v.meter.Reserve(decodeCost(tx)); err != nil {
		return err
	}
	v.meter.BeforeWait()
	decoded, err := askNode(ctx, v, func(ctx context.Context) (Decoded, error) {
		return v.service.node.Describe(ctx, tx.Raw)
	})
	v.meter.Release(decodeCost(tx))
	if err != nil {
		return err
	}
	var length size.Bytes
	for _, member := range decoded {
		length += size.Bytes(len(member))
	}
	if err := v.meter.Reserve(length); err != nil {
		return err
	}
	defer v.meter.Release(length)
	return use(decoded)
}
