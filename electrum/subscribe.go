package electrum

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
)

type subscription struct {
	hash [2 * len(chain.ScriptHash{})]byte // as the client spelt it, since Electrum matches on the text
	told status
}

func (t *Responder) subscribe(p *params) error {
	id := t.script(p)
	if p.err != nil {
		return p.err
	}
	_, known := t.subscriptions[id]
	if !known && len(t.subscriptions) >= t.Limits.Subscriptions {
		return newError(codeLimitExceeded, "subscription limit reached (%d)", t.Limits.Subscriptions)
	}
	current, err := t.status(id)
	if err != nil {
		return err
	}
	if !known && !t.host.Watch(id) {
		return newError(codeLimitExceeded, "the server has no memory for more subscriptions")
	}
	// Watching covers what is published from now on; this covers what was published since the view.
	if !t.Feed.IsCurrent(t.view) {
		t.host.Recheck(id)
	}
	if t.subscriptions == nil {
		t.subscriptions = map[shortid.ScriptID]subscription{}
	}
	sub := subscription{told: current}
	copy(sub.hash[:], p.text(0))
	t.subscriptions[id] = sub
	t.out.status(current)
	return nil
}

func (t *Responder) unsubscribe(p *params) error {
	id := t.script(p)
	if p.err != nil {
		return p.err
	}
	_, known := t.subscriptions[id]
	if known {
		delete(t.subscriptions, id)
		t.host.Unwatch(id)
	}
	return t.out.json(known)
}

// Notify writes the tip if it is new to the client, and then the statuses of
// those scripts that have changed. If it fails the connection must be closed:
// nothing else can tell a wallet that it has missed something.
func (t *Responder) Notify(scripts []shortid.ScriptID) (err error) {
	mark := t.out.Len()
	defer func() {
		if err != nil {
			t.out.truncate(mark)
			err = t.WireError(err)
		}
	}()
	if t.view == nil {
		return nil
	}
	if t.followsTip && t.tip != t.view.Chain.Tip().Hash {
		t.out.raw(`{"jsonrpc":"2.0","method":"blockchain.headers.subscribe","params":[`)
		if err := t.writeTip(); err != nil {
			return err
		}
		t.out.raw("]}\n")
	}
	for _, id := range scripts {
		sub, ok := t.subscriptions[id]
		if !ok {
			continue
		}
		t.start = t.out.Len()
		current, err := t.status(id)
		if err == nil {
			err = t.step()
		}
		if err != nil {
			return err
		}
		if current == sub.told {
			continue
		}
		sub.told = current
		t.subscriptions[id] = sub
		t.out.raw(`{"jsonrpc":"2.0","method":"blockchain.scripthash.subscribe","params":["`)
		t.out.buf = append(append(t.out.buf, sub.hash[:]...), `",`...)
		t.out.status(current)
		t.out.raw("]}\n")
	}
	return nil
}
