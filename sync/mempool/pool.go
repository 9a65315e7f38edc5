package mempool

import (
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// Coins is the confirmed state that the mempool builds on.
type Coins interface {
	Coin(shortid.CoinID) (*store.Coin, error)
}

// pool is the mempool being edited. Every change keeps Snapshot's invariant.
type pool struct {
	Snapshot
	key     *shortid.Key
	byCoin  index  // spenders
	handles handle // the last one given out
	touched map[shortid.ScriptID]struct{}
	last    *Snapshot // nil if there have been changes since
}

func newPool(key *shortid.Key) *pool {
	return &pool{Snapshot: *Empty(), key: key, byCoin: newIndex(), touched: map[shortid.ScriptID]struct{}{}}
}

// snapshot also returns the scripts touched since the last one.
func (p *pool) snapshot() (*Snapshot, []shortid.ScriptID) {
	if p.last != nil {
		return p.last, nil
	}
	touched := slices.Collect(maps.Keys(p.touched))
	p.last, p.touched = &Snapshot{table{p.txs.Clone()}, index{p.byID.Clone()}, index{p.byScript.Clone()}, p.fees}, map[shortid.ScriptID]struct{}{}
	return p.last, touched
}

// resolve finds what raw spends. If it cannot, it names the parent that is missing.
func (p *pool) resolve(raw *chain.Tx, coins Coins) (tx *Tx, missing chain.TxID, err error) {
	tx = &Tx{ID: raw.ID, vsize: int32(raw.VSize()), inputs: int32(len(raw.Inputs)), legs: make([]leg, 0, len(raw.Inputs)+len(raw.Outputs))}
	for _, in := range raw.Inputs {
		spent := leg{coin: p.key.Coin(in)}
		if parent := p.Tx(in.TxID); parent != nil && int(in.Index) < len(parent.made()) {
			spent = parent.made()[in.Index]
			spent.unconfirmed = true
		} else if coin, err := coins.Coin(spent.coin); coin != nil {
			spent.script, spent.value = coin.Script, coin.Value
		} else {
			return nil, in.TxID, err
		}
		tx.legs, tx.Fee = append(tx.legs, spent), tx.Fee+spent.value
	}
	for i, out := range raw.Outputs {
		made := leg{value: out.Value, unspendable: out.Unspendable()}
		if !made.unspendable {
			made.script = p.key.Script(chain.HashScript(out.Script))
			made.coin = p.key.Coin(chain.OutPoint{TxID: raw.ID, Index: chain.OutIndex(i)})
		}
		tx.legs, tx.Fee = append(tx.legs, made), tx.Fee-out.Value
	}
	return tx, missing, nil
}

// add inserts tx in place of whatever conflicts with it, and returns what it evicted.
func (p *pool) add(tx *Tx) (evicted []chain.TxID) {
	for _, in := range tx.spent() {
		evicted = p.evict(p.spender(in.coin), evicted)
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
			evicted = p.evict(p.spender(out.coin), evicted)
		}
	}
	p.unlink(tx)
	return append(evicted, tx.ID)
}

// confirm removes a mined transaction. Its children stay, now spending confirmed coins.
func (p *pool) confirm(tx *Tx) {
	p.unlink(tx)
	for _, out := range tx.made() {
		child := p.spender(out.coin)
		if child == nil {
			continue
		}
		updated := *child
		updated.legs = slices.Clone(child.legs)
		updated.legs[slices.IndexFunc(child.legs, func(l leg) bool { return l.coin == out.coin })].unconfirmed = false
		p.unlink(child)
		p.link(&updated)
	}
}

func (p *pool) spender(coin shortid.CoinID) *Tx {
	return p.byCoin.find(p.txs, coin[:], func(tx *Tx) bool {
		return slices.ContainsFunc(tx.spent(), func(l leg) bool { return l.coin == coin })
	})
}

func (p *pool) link(tx *Tx) {
	for p.handles++; p.txs.Has(row{handle: p.handles}); { // only after it has wrapped around
		p.handles++
	}
	tx.handle = p.handles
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
	for _, l := range tx.spent() {
		change(p.byCoin, newLink(l.coin[:], tx.handle))
	}
	for _, l := range tx.legs {
		if !l.unspendable {
			change(p.byScript, newLink(l.script[:], tx.handle))
			p.touched[l.script] = struct{}{}
		}
	}
}
