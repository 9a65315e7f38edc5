package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/panics"
	"electrod/internal/size"
)

// Txs fetches raw transactions, and the outputs that they spend.
type Txs struct{ view View }

// Txs gives that part of the view.
func (v View) Txs() Txs { return Txs{v} }

const (
	// PrefetchCount is how many transactions are fetched at once. It is what wallets put in a batch.
	PrefetchCount = 100
	// prefetchSize bounds the bytes that are kept for each PrefetchCount transactions.
	prefetchSize = 256 * size.KiB
	// MostPrefetched is the most that one Prefetch should be given. A node that sends whole blocks sends each once for it.
	MostPrefetched = 20 * PrefetchCount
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

func (t Txs) locate(id chain.TxID) (location, error) {
	position, err := t.view.Position(id)
	if errors.Is(err, ErrTxNotFound) {
		return location{}, nil
	}
	if err != nil || position == nil {
		return location{}, err
	}
	inBlock, err := t.view.pinned.Chain.Locate(*position)
	return location{position, inBlock}, err
}

// Prefetch gets transactions together, for the calls of WithRecentTx on the same view that follow.
// Whatever goes wrong is left for those calls to meet and report. Discard the result afterwards.
func (t Txs) Prefetch(ctx context.Context, ids []chain.TxID) Prefetched {
	if len(ids) < 2 {
		return Prefetched{}
	}
	found := Prefetched{locations: make(map[chain.TxID]location, len(ids))}
	_ = t.prefetchInto(ctx, &found, ids)
	return found
}

// Discard releases the memory of a Prefetch.
func (t Txs) Discard(prefetched Prefetched) { t.view.meter.Release(prefetched.reserved) }

func (t Txs) prefetchInto(ctx context.Context, found *Prefetched, ids []chain.TxID) (err error) {
	defer panics.Recover(&err)
	if err := found.reserve(t.view.meter, locationCost*size.Bytes(len(ids))); err != nil {
		return err
	}
	var wanted []location
	var length int
	var room size.Bytes
	for group := range slices.Chunk(ids, PrefetchCount) {
		confirmed, err := t.locateEach(group, found.locations)
		if err != nil {
			return err
		}
		room += prefetchSize
		for _, at := range confirmed {
			if size.Bytes(length+at.Size) <= room {
				wanted = append(wanted, at)
				length += at.Size
			}
		}
	}
	if err := found.reserve(t.view.meter, fetchCost(length)); err != nil {
		return err
	}
	found.txs = make(txsByID, len(wanted))
	return t.fetchInChainOrder(ctx, wanted, found.txs)
}

func (p *Prefetched) reserve(meter Meter, amount size.Bytes) error {
	if err := meter.Reserve(amount); err != nil {
		return err
	}
	p.reserved += amount
	return nil
}

// locateEach adds to known, and lists the confirmed transactions that are new to it. It leaves out any that fail.
func (t Txs) locateEach(ids []chain.TxID, known map[chain.TxID]location) (confirmed []location, err error) {
	locations := make([]location, len(ids))
	failures := make([]error, len(ids))
	err = t.view.ReadParallel(len(ids), func(worker View, i int) {
		locations[i], failures[i] = worker.Txs().locate(ids[i])
	})
	if err != nil {
		return nil, err
	}
	confirmed = locations[:0]
	for i, at := range locations {
		_, repeat := known[ids[i]]
		if repeat || failures[i] != nil {
			continue
		}
		known[ids[i]] = at
		if at.position != nil {
			confirmed = append(confirmed, at)
		}
	}
	return confirmed, nil
}

// fetchInChainOrder keeps a block's transactions together, so that the block is not needed again.
func (t Txs) fetchInChainOrder(ctx context.Context, wanted []location, into txsByID) error {
	slices.SortFunc(wanted, func(a, b location) int { return cmp.Compare(a.position.Num, b.position.Num) })
	for group := range slices.Chunk(wanted, PrefetchCount) {
		if err := t.view.Yield(); err != nil {
			return err
		}
		locations := make([]chain.TxLocation, len(group))
		for i, at := range group {
			locations[i] = at.TxLocation
		}
		t.view.meter.BeforeWait()
		txs, err := t.confirmedTxs(ctx, locations)
		maps.Copy(into, txs)
		if err != nil {
			return err
		}
	}
	return nil
}

// WithRecentTx passes use a transaction of the view, or one that has just left the mempool, and has its memory
// reserved meanwhile. A confirmed one comes from its block, whose witness may differ from the one that the mempool had.
func (t Txs) WithRecentTx(ctx context.Context, id chain.TxID, prefetched Prefetched, use func(Tx) error) error {
	tx, err := t.recentTx(ctx, id, prefetched)
	if err != nil {
		return err
	}
	if err := t.view.meter.Reserve(Footprint(tx.Tx)); err != nil {
		return err
	}
	defer t.view.meter.Release(Footprint(tx.Tx))
	return use(tx)
}

func (t Txs) recentTx(ctx context.Context, id chain.TxID, prefetched Prefetched) (found Tx, err error) {
	at, known := prefetched.locations[id]
	if !known {
		at, err = t.locate(id)
		if err != nil {
			return Tx{}, err
		}
	}
	if at.position == nil {
		return t.Unconfirmed(id)
	}
	found = Tx{prefetched.txs[id], at.position}
	if found.Tx != nil {
		return found, nil
	}
	if err := t.view.meter.Reserve(fetchCost(at.Size)); err != nil {
		return Tx{}, err
	}
	defer t.view.meter.Release(fetchCost(at.Size))
	t.view.meter.BeforeWait()
	found.Tx, err = t.confirmedTx(ctx, at.TxLocation)
	return found, err
}

// Unconfirmed also gives one that has just left the mempool.
func (t Txs) Unconfirmed(id chain.TxID) (Tx, error) {
	raw, err := t.view.MempoolDB().Get(id)
	if err != nil {
		return Tx{}, err
	}
	if raw == nil {
		return Tx{}, ErrTxNotFound
	}
	tx, err := chain.ParseTx(raw)
	return Tx{Tx: tx}, err
}
