package mempool

import (
	"context"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/node"
	"electrod/store/mempooldb"
)

// Restore fills the pool from an earlier run's transactions, given the first whole listing at the
// index's tip, and returns how many it took. Reconcile must follow, to fetch the rest. For any other
// listing it does nothing.
//
// It needs no coin from the index, whatever blocks have come or gone since. A txid fixes what its
// transaction spends, and the node lists it only if each parent is either listed or confirmed.
func (m *Mirror) Restore(ctx context.Context, list node.Listing) (restored int, err error) {
	if !m.unrestored || list.Partial {
		return 0, nil
	}
	r := newRestorer(m.pool.key, list, m.lastBlock)
	err = m.db.Each(func(id chain.TxID, raw []byte, spent []mempooldb.Prevout) error {
		if !r.listed[id] {
			return m.db.Delete(id)
		}
		r.add(id, raw, spent)
		return ctx.Err()
	})
	if err != nil {
		return 0, err
	}
	for _, id := range list.TxIDs {
		r.link(id)
	}
	m.depart(r.refused...)
	m.pool = r.pool
	m.pool.touched = map[shortid.ScriptID]struct{}{}
	m.unrestored = false
	m.lastBlock = nil
	return m.pool.Len(), nil
}

// restorer reads transactions in any order, and builds a pool in which each arrives after its parents.
type restorer struct {
	pool   *pool
	listed map[chain.TxID]bool
	// justSpent is by the last block. For a moment, btcd goes on listing what that confirms or conflicts with.
	justSpent map[chain.OutPoint]bool
	unlinked  map[chain.TxID]savedTx
	refused   []chain.TxID
}

type savedTx struct {
	*Tx
	parents []chain.TxID // that are unconfirmed
}

func newRestorer(key *shortid.Key, list node.Listing, lastBlock *chain.Block) *restorer {
	r := &restorer{
		pool:      newPool(key),
		listed:    make(map[chain.TxID]bool, len(list.TxIDs)),
		justSpent: map[chain.OutPoint]bool{},
		unlinked:  map[chain.TxID]savedTx{},
	}
	r.pool.touched = nil // no wallet has been answered yet
	for _, id := range list.TxIDs {
		r.listed[id] = true
	}
	if lastBlock == nil {
		return r
	}
	for i := range lastBlock.Txs {
		for _, in := range lastBlock.Txs[i].Inputs {
			r.justSpent[in] = true
		}
	}
	return r
}

func (r *restorer) add(id chain.TxID, saved []byte, spent []mempooldb.Prevout) {
	raw, err := chain.ParseTx(saved)
	if err != nil || raw.ID != id || len(raw.Inputs) != len(spent) {
		r.refused = append(r.refused, id)
		return
	}
	tx := savedTx{Tx: newTx(raw, r.pool.key)}
	for i, in := range raw.Inputs {
		if r.justSpent[in] {
			r.refused = append(r.refused, id)
			return
		}
		ref := coinRef{id: r.pool.key.Coin(in), script: spent[i].Script, value: spent[i].Value}
		if r.listed[in.TxID] {
			ref.unconfirmed = true
			tx.parents = append(tx.parents, in.TxID)
		}
		tx.setInput(i, ref)
	}
	r.unlinked[id] = tx
}

// link adds a saved transaction to the pool after its ancestors, unless one of those was not saved.
func (r *restorer) link(id chain.TxID) {
	tx, saved := r.unlinked[id]
	if !saved {
		return
	}
	delete(r.unlinked, id)
	for _, parent := range tx.parents {
		r.link(parent)
	}
	isMissing := func(parent chain.TxID) bool { return r.pool.Tx(parent) == nil }
	if slices.ContainsFunc(tx.parents, isMissing) {
		r.refused = append(r.refused, id)
		return
	}
	r.refused = append(r.refused, r.pool.add(tx.Tx)...)
}
