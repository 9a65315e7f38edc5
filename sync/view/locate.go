package view

import (
	"electrod/internal/chain"
	"electrod/store"
)

// Locate gives a nil place for a transaction that is in no block.
func (v *View) Locate(id chain.TxID) (place *store.TxRef, loc chain.TxLocation, err error) {
	if v.Pool.Tx(id) != nil {
		return nil, loc, nil
	}
	places, err := v.Chain.FindTx(id)
	if err != nil || len(places) == 0 {
		return nil, loc, err
	}
	loc, err = v.Chain.Locate(places[0])
	return &places[0], loc, err
}
