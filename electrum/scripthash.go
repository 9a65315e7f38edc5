package electrum

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/query"
)

// scriptForm is how a method's first parameter names a script.
type scriptForm uint8

const (
	byHash scriptForm = 1 << iota
	byScript
	byAddress
)

func (r *Responder) scriptHash(p *params) chain.ScriptHash {
	switch p.method.script {
	case byScript:
		return chain.HashScript(p.script(0))
	case byAddress:
		const longest = 200
		text := p.text(0)
		hash, err := r.Network.AddressHash(text[:min(len(text), longest)])
		if err != nil {
			p.fail(0, "an address on "+r.Network.Name)
		}
		return hash
	}
	return hashParam[chain.ScriptHash](p, 0)
}

// script reads the first parameter.
func (r *Responder) script(p *params) shortid.ScriptID { return r.view.ScriptID(r.scriptHash(p)) }

func (r *Responder) balance(p *params) error {
	id := r.script(p)
	if p.err != nil {
		return p.err
	}
	balance, err := r.view.Balance(id)
	if err != nil {
		return err
	}
	field(r.out, `{"confirmed":`, balance.Confirmed)
	field(r.out, `,"unconfirmed":`, balance.Unconfirmed)
	r.out.raw("}")
	return nil
}

// history takes Fulcrum's range: from_height up to but without to_height, where
// a to_height of -1 runs through the tip and the mempool.
func (r *Responder) history(p *params) error {
	id := r.script(p)
	from := p.height(1)
	to := query.ThroughMempool
	if p.has(2) && p.values[2].Raw != "-1" {
		to = p.height(2)
	}
	if to < from {
		p.fail(2, "-1, or at least from_height")
	}
	if p.err != nil {
		return p.err
	}
	items := r.out.list()
	err := r.view.History(id, from, to, func(e query.HistoryEntry) error { return r.writeEntry(&items, &e) })
	items.end()
	tooLarge := isTooLarge(err) || r.out.Len()-r.start > r.limits().Reply
	// Alone on its line, a history that does not fit never will. In a batch, it may be worth asking again.
	if tooLarge && !r.inBatch {
		return errHistoryTooLarge
	}
	return err
}

func (r *Responder) mempoolHistory(p *params) error {
	id := r.script(p)
	if p.err != nil {
		return p.err
	}
	items := r.out.list()
	defer items.end()
	return r.view.MempoolHistory(id, func(e query.HistoryEntry) error { return r.writeEntry(&items, &e) })
}

func (r *Responder) writeEntry(items *list, entry *query.HistoryEntry) error {
	items.next()
	field(r.out, `{"height":`, entry.Height)
	hashField(r.out, `,"tx_hash":`, entry.TxID)
	if !entry.Confirmed() {
		field(r.out, `,"fee":`, entry.Fee)
	}
	r.out.raw("}")
	return r.checkGrowth()
}

func (r *Responder) listUnspent(p *params) error {
	id := r.script(p)
	if p.err != nil {
		return p.err
	}
	items := r.out.list()
	defer items.end()
	return r.view.Coins(id, func(coin query.Coin) error {
		items.next()
		field(r.out, `{"height":`, coin.Height)
		hashField(r.out, `,"tx_hash":`, coin.TxID)
		field(r.out, `,"tx_pos":`, coin.Index)
		field(r.out, `,"value":`, coin.Value)
		r.out.raw("}")
		return r.checkGrowth()
	})
}
