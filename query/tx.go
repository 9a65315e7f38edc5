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
		return TxPosition{}, Errorf(NotFound, "transaction %s is not in a block", id)
	}
	chosen := slices.IndexFunc(positions, func(p TxPosition) bool { return p.Height == height })
	return positions[max(0, chosen)], nil
}

// TxAt finds the transaction at a position in a block.
func (v View) TxAt(height chain.Height, pos int) (TxPosition, error) {
	return v.pinned.Chain.TxAt(height, pos)
}

// Get fetches a transaction of the view's chain or mempool. Its memory stays reserved.
func (t Txs) Get(ctx context.Context, id chain.TxID) (found Tx, err error) {
	err = t.Each(ctx, []chain.TxID{id}, func(tx Tx) error {
		found = tx
		return nil
	})
	if err != nil {
		return Tx{}, err
	}
	return found, t.view.meter.Reserve(Footprint(found.Tx))
}

// Each fetches transactions of the view, some at a time, and visits them in order.
func (t Txs) Each(ctx context.Context, ids []chain.TxID, visit func(Tx) error) error {
	return t.EachInReach(ctx, ids, visit, nil)
}

// EachInReach is Each, but passes a transaction that is pruned to missed, if that is set, and goes on.
func (t Txs) EachInReach(ctx context.Context, ids []chain.TxID, visit func(Tx) error, missed MissedTx) error {
	for group := range slices.Chunk(ids, PrefetchCount) {
		if err := t.eachOfGroup(ctx, group, visit, missed); err != nil {
			return err
		}
	}
	return nil
}

// MissedTx hears of a transaction that is pruned.
type MissedTx func(id chain.TxID, cause error)

func (t Txs) eachOfGroup(ctx context.Context, ids []chain.TxID, visit func(Tx) error, missed MissedTx) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	prefetched := t.Prefetch(ctx, ids)
	defer t.Discard(prefetched)
	visitIfInView := func(tx Tx) error {
		if tx.Position == nil && t.view.pinned.Pool.Tx(tx.ID) == nil {
			return ErrTxNotFound
		}
		return visit(tx)
	}
	for _, id := range ids {
		if err := t.view.Yield(); err != nil {
			return err
		}
		err := t.WithRecentTx(ctx, id, prefetched, visitIfInView)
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
func (t Txs) WithDecoded(ctx context.Context, tx *chain.Tx, use func(Decoded) error) error {
	if err := t.view.meter.Reserve(decodeCost(tx)); err != nil {
		return err
	}
	t.view.meter.BeforeWait()
	decoded, err := askNode(ctx, t.view, func(ctx context.Context) (Decoded, error) {
		return t.view.service.node.Describe(ctx, tx.Raw)
	})
	t.view.meter.Release(decodeCost(tx))
	if err != nil {
		return err
	}
	var length size.Bytes
	for _, member := range decoded {
		length += size.Bytes(len(member))
	}
	if err := t.view.meter.Reserve(length); err != nil {
		return err
	}
	defer t.view.meter.Release(length)
	return use(decoded)
}
