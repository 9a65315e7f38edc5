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

// Prefetch gets up to PrefetchCount transactions together, for the calls of RecentTx on the same view that follow.
// Whatever goes wrong is left for those calls to meet and report.
func (v View) Prefetch(ctx context.Context, ids []chain.TxID) Prefetched {
	if len(ids) < 2 {
		return Prefetched{}
	}
	found := Prefetched{locations: make(map[chain.TxID]location, len(ids))}
	_ = v.prefetchInto(ctx, &found, ids)
	return found
}

func (v View) prefetchInto(ctx context.Context, found *Prefetched, ids []chain.TxID) (err error) {
	defer Recover(&err)
	wanted := make([]chain.TxLocation, 0, len(ids))
	room := prefetchSize
	for _, id := range ids {
		if err := v.meter.Yield(); err != nil {
			return err
		}
		at, err := v.locate(id)
		if err != nil {
			continue
		}
		found.locations[id] = at
		if at.position != nil && size.Bytes(at.Size) <= room {
			wanted = append(wanted, at.TxLocation)
			room -= size.Bytes(at.Size)
		}
	}
	if len(wanted) < 2 {
		return nil
	}
	v.meter.BeforeWait()
	found.txs, err = v.service.confirmedTxs(ctx, wanted)
	return err
}

// RecentTx fetches a transaction of the view, or one that has just left the mempool. A confirmed one comes from its
// block, whose witness may differ from the one that the mempool had.
func (v View) RecentTx(ctx context.Context, id chain.TxID, prefetched Prefetched) (found Tx, err error) {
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
	if found.Tx == nil {
		v.meter.BeforeWait()
		found.Tx, err = v.service.confirmedTx(ctx, at.TxLocation)
	}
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
