package query

import (
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// A wallet that is loading asks for its transactions in batches. These bound how many are fetched at once.
const (
	PrefetchCount = 100
	prefetchSize  = 256 * size.KiB
)

// Prefetched is what Prefetch has found out. It never changes, and its zero value holds nothing.
type Prefetched struct {
	locations map[chain.TxID]location
	txs       txsByID
	reserved  size.Bytes
}

// location is where the node keeps a transaction's bytes. It is zero for one that is in no block.
type location struct {
	position *TxPosition
	chain.TxLocation
}

func (v View) locate(id chain.TxID) (location, error) {
	position, err := v.Position(id)
	if errors.Is(err, ErrTxNotFound) {
		return location{}, nil
	}
	if err != nil || position == nil {
		return location{}, err
	}
	inBlock, err := v.pinned.Chain.Locate(*position)
	return location{position, inBlock}, err
}

// Prefetch gets up to PrefetchCount transactions together, for the calls of WithRecentTx on the same view that follow.
// Whatever goes wrong is left for those calls to meet and report. Discard the result afterwards.
func (v View) Prefetch(ctx context.Context, ids []chain.TxID) Prefetched {
	if len(ids) < 2 {
		return Prefetched{}
	}
	found := Prefetched{locations: make(map[chain.TxID]location, len(ids))}
	_ = v.prefetchInto(ctx, &found, ids)
	return found
}

// Discard releases the memory of a Prefetch.
func (v View) Discard(prefetched Prefetched) { v.meter.Release(prefetched.reserved) }

func (v View) prefetchInto(ctx context.Context, found *Prefetched, ids []chain.TxID) (err error) {
	defer Recover(&err)
	locations := make([]location, len(ids))
	failures := make([]error, len(ids))
	err = v.ReadAside(len(ids), func(aside View, i int) { locations[i], failures[i] = aside.locate(ids[i]) })
	if err != nil {
		return err
	}
	wanted := make([]chain.TxLocation, 0, len(ids))
	length := 0
	for i, at := range locations {
		if _, repeat := found.locations[ids[i]]; repeat || failures[i] != nil {
			continue
		}
		found.locations[ids[i]] = at
		if at.position != nil && size.Bytes(length+at.Size) <= prefetchSize {
			wanted = append(wanted, at.TxLocation)
			length += at.Size
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	if err := v.meter.Reserve(fetchCost(length)); err != nil {
		return err
	}
	found.reserved = fetchCost(length)
	v.meter.BeforeWait()
	found.txs, err = v.service.confirmedTxs(ctx, wanted)
	return err
}

// WithRecentTx passes use a transaction of the view, or one that has just left the mempool, and has its memory
// reserved meanwhile. A confirmed one comes from its block, whose witness may differ from the one that the mempool had.
func (v View) WithRecentTx(ctx context.Context, id chain.TxID, prefetched Prefetched, use func(Tx) error) error {
	tx, err := v.recentTx(ctx, id, prefetched)
	if err != nil {
		return err
	}
	if err := v.meter.Reserve(Footprint(tx.Tx)); err != nil {
		return err
	}
	defer v.meter.Release(Footprint(tx.Tx))
	return use(tx)
}

func (v View) recentTx(ctx context.Context, id chain.TxID, prefetched Prefetched) (found Tx, err error) {
	at, known := prefetched.locations[id]
	if !known {
		at, err = v.locate(id)
		if err != nil {
			return Tx{}, err
		}
	}
	if at.position == nil {
		return v.unconfirmedTx(id)
	}
	found = Tx{prefetched.txs[id], at.position}
	if found.Tx != nil {
		return found, nil
	}
	if err := v.meter.Reserve(fetchCost(at.Size)); err != nil {
		return Tx{}, err
	}
	defer v.meter.Release(fetchCost(at.Size))
	v.meter.BeforeWait()
	found.Tx, err = v.service.confirmedTx(ctx, at.TxLocation)
	return found, err
}

func (v View) unconfirmedTx(id chain.TxID) (Tx, error) {
	raw, err := v.service.live.Load().mempoolDB.Get(id)
	if err != nil {
		return Tx{}, err
	}
	if raw == nil {
		return Tx{}, ErrTxNotFound
	}
	tx, err := chain.ParseTx(raw)
	return Tx{Tx: tx}, err
}
