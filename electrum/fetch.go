package electrum

import (
	"context"
	"iter"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/store"
	"electrod/sync/view"
)

// A wallet that is loading asks for its transactions in batches. These bound how many are fetched at once.
const (
	PrefetchCount = 100
	prefetchSize  = 256 * disk.KiB
)

// PlacedTx has a nil Place while it is unconfirmed.
type PlacedTx struct {
	*chain.Tx
	Place *store.TxRef
}

// Fetcher gets the transactions of a view. It belongs to one goroutine.
type Fetcher struct {
	View    *view.View
	Backend Backend
	Rest    func() // called before waiting for the node

	ahead map[chain.TxID]PlacedTx
}

// Tx gives a nil Tx for an unknown txid, but still finds one that has just left the mempool. A
// confirmed one comes from its block, whose witness may differ from the one that the mempool had.
func (f *Fetcher) Tx(ctx context.Context, id chain.TxID) (found PlacedTx, err error) {
	if known := f.ahead[id]; known.Tx != nil {
		return known, nil
	}
	place, loc, err := f.View.Locate(id)
	if err != nil {
		return found, err
	} else if place != nil {
		f.Rest()
		tx, err := f.Backend.ConfirmedTx(ctx, loc)
		return PlacedTx{tx, place}, err
	}
	raw, err := f.Backend.UnconfirmedTx(id)
	if raw != nil && err == nil {
		found.Tx, err = chain.ParseTx(raw)
	}
	return found, err
}

// Prefetch gets confirmed transactions together, for the calls of Tx up to the next
// Prefetch. Whatever goes wrong is left for those calls to meet and report.
func (f *Fetcher) Prefetch(ctx context.Context, ids iter.Seq[chain.TxID]) {
	f.ahead = nil
	var locs []chain.TxLocation
	var places []*store.TxRef
	room := prefetchSize
	for id := range ids {
		place, loc, err := f.View.Locate(id)
		if place != nil && err == nil && disk.Bytes(loc.Size) <= room {
			locs, places, room = append(locs, loc), append(places, place), room-disk.Bytes(loc.Size)
		}
	}
	if len(locs) < 2 {
		return
	}
	f.Rest()
	txs := f.Backend.ConfirmedTxs(ctx, locs)
	f.ahead = make(map[chain.TxID]PlacedTx, len(locs))
	for _, place := range places {
		f.ahead[place.ID] = PlacedTx{txs[place.ID], place}
	}
}
