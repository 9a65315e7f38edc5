package mempool

import (
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// pool is the mempool being edited. Every change keeps Snapshot's invariant.
type pool struct {
	Snapshot
	key     *shortid.Key
	handles handle                        // the last one given out
	touched map[shortid.ScriptID]struct{} // nil while changes need not be noted
	last    *Snapshot                     // nil if there have been changes since
}

func newPool(key *shortid.Key) *pool {
	return &pool{Snapshot: *Empty(), key: key, touched: map[shortid.ScriptID]struct{}{}}
}

// snapshot also returns the scripts touched since the last one.
func (p *pool) snapshot() (*Snapshot, []shortid.ScriptID) {
	if p.last != nil {
		return p.last, nil
	}
	touched := slices.Collect(maps.Keys(p.touched))
	p.touched = map[shortid.ScriptID]struct{}{}
	p.last = &Snapshot{
		txs:      table{p.txs.Clone()},
		byID:     index{p.byID.Clone()},
		byScript: index{p.byScript.Clone()},
		byCoin:   index{p.byCoin.Clone()},
		fees:     p.fees,
		totalFee: p.totalFee,
	}
	return p.last, touched
}

// output finds an output of a transaction in the pool, as an input would spend it.
func (p *pool) output(out chain.OutPoint) (spent coinRef, found bool) {
	parent := p.Tx(out.TxID)
	if parent == nil || int(out.Index) >= len(parent.made()) {
		return spent, false
	}
	spent = parent.made()[out.Index]
	spent.unconfirmed = true
	return spent, true
}

// add inserts tx in place of whatever conflicts with it, and returns what it evicted.
func (p *pool) add(tx *Tx) (evicted []chain.TxID) {
	for _, in := range tx.spent() {
		evicted = p.evict(p.Spender(in.id), evicted)
	}
	p.link(tx)
	return evicted
}

// evict removes tx, which may be nil, with its descendants, and appends their txids.
func (p *pool) evict(tx *Tx, evicted []chain.TxID) []chain.TxID {
	if tx == nil {
		return evicted
	}
	for _, out := range tx.made() {
		if !out.unspendable {
			evicted = p.evict(p.Spender(out.id), evicted)
		}
	}
	p.unlink(tx)
	return append(evicted, tx.ID)
}

// confirmOutputs notes that the children of mined transactions, which have left the
// pool, now spend confirmed coins. It copies each child once, however many of them it spends.
func (p *pool) confirmOutputs(mined []*Tx) {
	confirmed := map[shortid.CoinID]bool{}
	children := map[*Tx]bool{}
	for _, tx := range mined {
		for _, out := range tx.made() {
			p.byCoin.each(p.txs, out.id[:], func(child *Tx) bool {
				confirmed[out.id] = true
				children[child] = true
				return true
			})
		}
	}
	for child := range children {
		updated := *child
		updated.coins = slices.Clone(child.coins)
		for i, in := range child.spent() {
			if confirmed[in.id] {
				updated.coins[i].unconfirmed = false
			}
		}
		p.unlink(child)
		p.relink(&updated)
	}
}

func (p *pool) link(tx *Tx) {
	p.handles++
	for p.txs.Has(row{handle: p.handles}) { // only after it has wrapped around
		p.handles++
	}
	tx.handle = p.handles
	p.relink(tx)
}

// relink keeps the handle that tx has.
func (p *pool) relink(tx *Tx) {
	p.txs.ReplaceOrInsert(row{tx.handle, tx})
	p.edit(tx, +1, index.ReplaceOrInsert)
}

func (p *pool) unlink(tx *Tx) {
	p.txs.Delete(row{handle: tx.handle})
	p.edit(tx, -1, index.Delete)
}

func (p *pool) edit(tx *Tx, sign int64, change func(index, link) (link, bool)) {
	change(p.byID, newLink(tx.ID[:], tx.handle))
	p.last = nil
	p.fees.add(tx, sign)
	p.totalFee += chain.Amount(sign) * tx.Fee
	for _, ref := range tx.spent() {
		change(p.byCoin, newLink(ref.id[:], tx.handle))
	}
	for _, ref := range tx.coins {
		if ref.unspendable {
			continue
		}
		change(p.byScript, newLink(ref.script[:], tx.handle))
		if p.touched != nil {
			p.touched[ref.script] = struct{}{}
		}
	}
}
