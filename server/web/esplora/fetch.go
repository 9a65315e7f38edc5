package esplora

import (
	"errors"
	"net/http"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/store"
)

// placedTx has a nil place while it is unconfirmed.
type placedTx struct {
	*chain.Tx
	place *store.TxRef
}

var errNoTx = refuse(http.StatusNotFound, "Transaction not found")

// place finds a transaction of the view, without fetching it.
func (r *request) place(id chain.TxID) (*store.TxRef, chain.TxLocation, error) {
	place, loc, err := r.view.Locate(id)
	if err == nil && place == nil && r.view.Pool.Tx(id) == nil {
		err = errNoTx
	}
	return place, loc, err
}

// each fetches transactions, some at a time, and visits them in order.
func (r *request) each(ids []chain.TxID, visit func(placedTx) error) error {
	const atOnce, smallTx = 50, 10_000 // larger ones are fetched alone, which bounds the memory
	for group := range slices.Chunk(ids, atOnce) {
		places, locs := make([]*store.TxRef, len(group)), make([]chain.TxLocation, len(group))
		var small []chain.TxLocation
		for i, id := range group {
			var err error
			if places[i], locs[i], err = r.place(id); err != nil {
				return err
			} else if places[i] != nil && locs[i].Size <= smallTx {
				small = append(small, locs[i])
			}
		}
		if err := errors.Join(r.ctx.Err(), r.meter.Pace()); err != nil {
			return err
		}
		r.meter.Rest()
		var fetched map[chain.TxID]*chain.Tx
		if len(small) > 1 {
			fetched = r.Backend.ConfirmedTxs(r.ctx, small)
		}
		for i, id := range group {
			tx, err := fetched[id], error(nil)
			if places[i] == nil {
				tx, err = r.unconfirmed(id)
			} else if tx == nil {
				tx, err = r.Backend.ConfirmedTx(r.ctx, locs[i])
			}
			if err == nil {
				err = visit(placedTx{tx, places[i]})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *request) unconfirmed(id chain.TxID) (*chain.Tx, error) {
	raw, err := r.Backend.UnconfirmedTx(id)
	if err != nil {
		return nil, err
	}
	return chain.ParseTx(raw)
}

// txInPath fetches the transaction that the path names.
func (r *request) txInPath() (tx placedTx, err error) {
	id, err := hashIn[chain.TxID](r, "txid")
	if err == nil {
		err = r.each([]chain.TxID{id}, func(found placedTx) error {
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
	var held disk.Bytes
	err := r.each(ids, func(tx placedTx) error {
		const expansion = 12 // from raw bytes to the parsed form and its JSON
		if held += expansion * disk.Bytes(len(tx.Raw)); !r.meter.Hold(held) {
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
	if err := r.each(parents, func(parent placedTx) error {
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
