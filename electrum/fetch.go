package electrum

import (
	"context"
	"iter"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store"
	"electrod/sync/view"
)

// A wallet that is loading asks for its transactions in batches. These bound how many are fetched at once.
const (
	PrefetchCount = 100
	prefetchSize  = 256 * size.KiB
)

// PlacedTx has a nil Place while it is unconfirmed.
type PlacedTx struct {
	*chain.Tx
	Place *store.TxPosition
}

// Fetcher gets the transactions of a view. It belongs to one goroutine.
type Fetcher struct {
	View       *view.View
	Backend    Backend
	BeforeWait func() // called before waiting for the node

	// From the last Prefetch.
	located map[chain.TxID]location
	fetched map[chain.TxID]*chain.Tx
}

// location has a nil place for a transaction that is in no block.
type location struct {
	place *store.TxPosition
	chain.TxLocation
}

func (f *Fetcher) locate(id chain.TxID) (at location, err error) {
	at, known := f.located[id]
	if known {
		return at, nil
	}
	if at.place, err = f.View.Place(id); at.place != nil {
		at.TxLocation, err = f.View.Chain.Locate(*at.place)
	}
	return at, err
}

// Tx gives a nil Tx for an unknown txid, but still finds one that has just left the mempool. A
// confirmed one comes from its block, whose witness may differ from the one that the mempool had.
func (f *Fetcher) Tx(ctx context.Context, id chain.TxID) (found PlacedTx, err error) {
	at, err := f.locate(id)
	if err != nil {
		return found, err
	} else if at.place != nil {
		if found = (PlacedTx{f.fetched[id], at.place}); found.Tx == nil {
			f.BeforeWait()
			found.Tx, err = f.Backend.ConfirmedTx(ctx, at.TxLocation)
		}
		return found, err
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
	f.located, f.fetched = map[chain.TxID]location{}, nil
	var locs []chain.TxLocation
	room := prefetchSize
	for id := range ids {
		at, err := f.locate(id)
		if err != nil {
			continue
		}
		if f.located[id] = at; at.place != nil && size.Bytes(at.Size) <= room {
			locs, room = append(locs, at.TxLocation), room-size.Bytes(at.Size)
		}
	}
	if len(locs) > 1 {
		f.BeforeWait()
		f.fetched = f.Backend.ConfirmedTxs(ctx, locs)
	}
}
