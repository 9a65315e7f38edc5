package electrum

import (
	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/store"
)

// A wallet that is loading asks for its transactions in batches. These bound how many are fetched at once.
const (
	prefetchCalls = 100
	prefetchSize  = 256 * disk.KiB
)

type fetchedTx struct {
	tx    *chain.Tx
	place *store.TxRef
}

// prefetch gets the confirmed transactions that calls will ask for. Whatever goes
// wrong is left for the call itself to meet and report.
func (t *Turn) prefetch(calls []call) {
	const name = "blockchain.transaction.get"
	if t.fetched = nil; t.view == nil || !t.view.Ready {
		return
	}
	var locs []chain.TxLocation
	var places []*store.TxRef
	room := prefetchSize
	for _, c := range calls {
		if c.method != name || t.host.Pace() != nil {
			continue
		}
		t.params.bind(methods[name], c.params)
		place, loc, err := t.view.Locate(hashParam[chain.TxID](&t.params, 0))
		if place != nil && err == nil && disk.Bytes(loc.Size) <= room {
			locs, places, room = append(locs, loc), append(places, place), room-disk.Bytes(loc.Size)
		}
	}
	if len(locs) < 2 {
		return
	}
	t.host.Rest()
	txs := t.Backend.ConfirmedTxs(t.ctx, locs)
	t.fetched = make(map[chain.TxID]fetchedTx, len(locs))
	for _, place := range places {
		t.fetched[place.ID] = fetchedTx{txs[place.ID], place}
	}
}
