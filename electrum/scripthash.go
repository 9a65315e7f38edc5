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

func scriptHashParam(r *Responder, p *params) chain.ScriptHash {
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

// scriptParam reads the first parameter.
func scriptParam(r *Responder, p *params) shortid.ScriptID {
	return r.view.ScriptID(scriptHashParam(r, p))
}

func handleBalance(r *Responder, p *params) error {
	id := scriptParam(r, p)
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

// handleHistory takes Fulcrum's range: from_height up to but without to_height, where
// a to_height of -1 runs through the tip and the mempool.
func handleHistory(r *Responder, p *params) error {
	id := scriptParam(r, p)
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
	err := r.view.History(id, from, to, func(e query.HistoryEntry) error { return writeEntry(r, &items, &e) })
	items.end()
	tooLarge := isTooLarge(err) || r.out.Len()-r.start > r.limits().Reply
	// Alone on its line, a history that does not fit never will. In a batch, it may be worth asking again.
	if tooLarge && !r.inBatch {
		return errHistoryTooLarge
	}
	return err
}

func handleMempoolHistory(r *Responder, p *params) error {
	id := scriptParam(r, p)
	if p.err != nil {
		return p.err
	}
	items := r.out.list()
	defer items.end()
	return r.view.MempoolHistory(id, func(e query.HistoryEntry) error { return writeEntry(r, &items, &e) })
}

func writeEntry(r *Responder, items *list, entry *query.HistoryEntry) error {
	items.next()
	field(r.out, `{"height":`, entry.Height)
	hashField(r.out, `,"tx_hash":`, entry.TxID)
	if !entry.Confirmed() {
		field(r.out, `,"fee":`, entry.Fee)
	}
	r.out.raw("}")
	return r.checkGrowth()
}

func handleListUnspent(r *Responder, p *params) error {
	id := scriptParam(r, p)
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

func handleScriptHashOf(r *Responder, p *params) error {
	hash := scriptHashParam(r, p)
	if p.err == nil {
		hashField(r.out, "", hash)
	}
	return p.err
}

func handleFirstUse(r *Responder, p *params) error {
	id := scriptParam(r, p)
	if p.err != nil {
		return p.err
	}
	first, err := r.view.FirstUse(id)
	if err != nil || first == nil {
		r.out.raw("null")
		return err
	}
	var block chain.BlockHash
	if first.Confirmed() {
		block, err = r.view.BlockHash(first.Height)
	}
	hashField(r.out, `{"block_hash":`, block)
	field(r.out, `,"block_height":`, max(first.Height, 0))
	field(r.out, `,"height":`, max(first.Height, 0))
	hashField(r.out, `,"tx_hash":`, first.TxID)
	r.out.raw("}")
	return err
}
