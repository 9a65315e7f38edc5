package electrum

import (
	"errors"
	"math"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// script reads the first parameter as a script hash.
func (t *Responder) script(p *params) shortid.ScriptID {
	return t.view.Chain.Key().Script(hashParam[chain.ScriptHash](p, 0))
}

func (t *Responder) balance(p *params) error {
	id := t.script(p)
	if p.err != nil {
		return p.err
	}
	var confirmed, unconfirmed chain.Amount
	err := t.view.Chain.CoinValues(id, func(value chain.Amount) error {
		confirmed += value
		return t.step()
	})
	for _, tx := range t.view.Pool.History(id) {
		unconfirmed += tx.Net(id)
	}
	field(t.out, `{"confirmed":`, confirmed)
	field(t.out, `,"unconfirmed":`, unconfirmed)
	t.out.raw("}")
	return err
}

// history takes Fulcrum's range: from_height up to but without to_height, where
// a to_height of -1 runs through the tip and the mempool.
func (t *Responder) history(p *params) error {
	const unbounded = math.MaxInt32
	id, from, to := t.script(p), p.height(1), chain.Height(unbounded)
	if p.has(2) && p.values[2].Raw != "-1" {
		if to = p.height(2); to < from {
			p.fail(2, "-1, or at least from_height")
		}
	}
	if p.err != nil {
		return p.err
	}
	items := t.out.list()
	err := t.view.Chain.History(id, from, to, func(e store.HistoryEntry) error {
		items.next()
		field(t.out, `{"height":`, e.Height)
		hashField(t.out, `,"tx_hash":`, e.ID)
		t.out.raw("}")
		return t.step()
	})
	if to == unbounded && err == nil {
		err = t.writeUnconfirmed(&items, id)
	}
	items.end()
	// Alone on its line, a history that does not fit never will. In a batch, it may be worth asking again.
	if errors.Is(err, errReplyTooLarge) && !t.inBatch {
		return errHistoryTooLarge
	}
	return err
}

func (t *Responder) mempoolHistory(p *params) error {
	id := t.script(p)
	if p.err != nil {
		return p.err
	}
	items := t.out.list()
	defer items.end()
	return t.writeUnconfirmed(&items, id)
}

func (t *Responder) writeUnconfirmed(items *list, id shortid.ScriptID) error {
	for _, tx := range t.view.Pool.History(id) {
		items.next()
		field(t.out, `{"height":`, tx.Height())
		hashField(t.out, `,"tx_hash":`, tx.ID)
		field(t.out, `,"fee":`, tx.Fee)
		t.out.raw("}")
		if err := t.step(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Responder) listUnspent(p *params) error {
	id := t.script(p)
	if p.err != nil {
		return p.err
	}
	items := t.out.list()
	defer items.end()
	return t.view.Unspent(id, func(coin store.Unspent) error {
		items.next()
		field(t.out, `{"height":`, coin.Height)
		hashField(t.out, `,"tx_hash":`, coin.TxID)
		field(t.out, `,"tx_pos":`, coin.Index)
		field(t.out, `,"value":`, coin.Value)
		t.out.raw("}")
		return t.step()
	})
}
