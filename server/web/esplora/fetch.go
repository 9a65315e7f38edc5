package esplora

import (
	"errors"
	"net/http"
	"slices"

	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store"
)

var errNoTx = refuse(http.StatusNotFound, "Transaction not found")

// place finds a transaction of the view, without fetching it.
func (r *request) place(id chain.TxID) (*store.TxPosition, error) {
	place, err := r.view.Place(id)
	if err == nil && place == nil && r.view.Pool.Tx(id) == nil {
		err = errNoTx
	}
	return place, err
}

// each fetches transactions of the view, some at a time, and visits them in order.
func (r *request) each(ids []chain.TxID, visit func(electrum.PlacedTx) error) error {
	fetcher := electrum.Fetcher{View: r.view, Backend: r.Backend, BeforeWait: r.meter.BeforeWait}
	for group := range slices.Chunk(ids, electrum.PrefetchCount) {
		if err := errors.Join(r.ctx.Err(), r.meter.Yield()); err != nil {
			return err
		}
		fetcher.Prefetch(r.ctx, slices.Values(group))
		for _, id := range group {
			tx, err := fetcher.Tx(r.ctx, id)
			if err != nil {
				return err
			} else if tx.Tx == nil || (tx.Place == nil && r.view.Pool.Tx(id) == nil) {
				return errNoTx
			}
			if err := visit(tx); err != nil {
				return err
			}
		}
	}
	return nil
}

// txInPath fetches the transaction that the path names.
func (r *request) txInPath() (tx electrum.PlacedTx, err error) {
	id, err := hashIn[chain.TxID](r, "txid")
	if err == nil {
		err = r.each([]chain.TxID{id}, func(found electrum.PlacedTx) error {
			tx = found
			return nil
		})
	}
	return tx, err
}

// maxPrevouts is above the inputs of any one transaction that fits a block.
const maxPrevouts = 25_000

// detail lays transactions out with the outputs that they spend, which takes fetching their parents.
func (r *request) detail(ids []chain.TxID) ([]*txJSON, error) {
	txs := make([]*txJSON, 0, len(ids))
	wanted := map[chain.TxID][]*inputJSON{}
	var parents []chain.TxID
	var inputs int
	var held size.Bytes
	err := r.each(ids, func(tx electrum.PlacedTx) error {
		const expansion = 12 // from raw bytes to the parsed form and its JSON
		if held += expansion * size.Bytes(len(tx.Raw)); !r.meter.Reserve(held) {
			return errTooLarge
		}
		if inputs += len(tx.Inputs); inputs > maxPrevouts {
			return refuse(http.StatusBadRequest, "these transactions have over %d inputs; ask for them one by one", maxPrevouts)
		}
		laidOut, err := r.layOut(tx)
		if err != nil {
			return err
		}
		for _, in := range laidOut.Vin {
			if in.IsCoinbase {
				continue
			}
			if wanted[in.TxID] = append(wanted[in.TxID], in); len(wanted[in.TxID]) == 1 {
				parents = append(parents, in.TxID)
			}
		}
		txs = append(txs, laidOut)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := r.each(parents, func(parent electrum.PlacedTx) error {
		for _, in := range wanted[parent.ID] {
			in.Prevout = r.output(parent.Outputs[in.Vout])
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for _, tx := range txs {
		tx.setFee()
	}
	return txs, nil
}
