package view

import (
	"electrod/internal/chain"
	"electrod/store"
)

// Place finds the block of a transaction. It gives nil for one that is in none.
func (v *View) Place(id chain.TxID) (*store.TxPosition, error) {
	if v.Pool.Tx(id) != nil {
		return nil, nil
	}
	places, err := v.Chain.FindTx(id)
	if err != nil || len(places) == 0 {
		return nil, err
	}
	return &places[0], nil
}
