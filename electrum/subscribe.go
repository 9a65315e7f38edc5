package electrum

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/query"
)

type subscription struct {
	hash [2 * len(chain.ScriptHash{})]byte // as the client spelt it, since Electrum matches on the text
	told status
}

func (r *Responder) subscribe(p *params) error {
	id := r.script(p)
	if p.err != nil {
		return p.err
	}
	_, known := r.subscriptions[id]
	if !known && len(r.subscriptions) >= r.Limits.Subscriptions {
		return newError(codeLimitExceeded, "subscription limit reached (%d)", r.Limits.Subscriptions)
	}
	current, err := r.status(id)
	if err != nil {
		return err
	}
	if !known {
		watched := r.conn.Watch(id)
		if !watched {
			return newError(codeLimitExceeded, "the server has no memory for more subscriptions")
		}
	}
	// Watching covers what is published from now on; this covers what was published since the view.
	if !r.view.IsCurrent() {
		r.conn.Recheck(id)
	}
	if r.subscriptions == nil {
		r.subscriptions = map[shortid.ScriptID]subscription{}
	}
	sub := subscription{told: current}
	copy(sub.hash[:], p.text(0))
	r.subscriptions[id] = sub
	r.out.status(current)
	return nil
}

func (r *Responder) unsubscribe(p *params) error {
	id := r.script(p)
	if p.err != nil {
		return p.err
	}
	_, known := r.subscriptions[id]
	if known {
		delete(r.subscriptions, id)
		r.conn.Unwatch(id)
	}
	return r.out.json(known)
}

// Notify writes the tip if it is new to the client, and then the statuses of
// those scripts that have changed. If it fails the connection must be closed:
// nothing else can tell a wallet that it has missed something.
func (r *Responder) Notify(scripts []shortid.ScriptID) error {
	if !r.followsTip && len(r.subscriptions) == 0 {
		return nil
	}
	mark := r.out.Len()
	if err := r.writeNotifications(scripts); err != nil {
		r.out.truncate(mark)
		return r.wireError(err)
	}
	return nil
}

func (r *Responder) writeNotifications(scripts []shortid.ScriptID) (err error) {
	defer query.Recover(&err)
	if !r.view.HasHeaders() { // the server is stopping
		return nil
	}
	if r.followsTip && r.tip != r.view.Tip().Hash {
		r.out.raw(`{"jsonrpc":"2.0","method":"blockchain.headers.subscribe","params":[`)
		if err := r.writeTip(); err != nil {
			return err
		}
		r.out.raw("]}\n")
	}
	for i, id := range scripts {
		if err := r.notifyScript(id); err != nil {
			return err
		}
		const scriptsPerYield = 256
		if (i+1)%scriptsPerYield == 0 {
			if err := r.conn.Yield(); err != nil {
				return err
			}
		}
	}
	return nil
}

// notifyScript writes a script's status if the client has subscribed to it and has been told another.
func (r *Responder) notifyScript(id shortid.ScriptID) error {
	sub, ok := r.subscriptions[id]
	if !ok {
		return nil
	}
	current, err := r.status(id)
	if err != nil || current == sub.told {
		return err
	}
	sub.told = current
	r.subscriptions[id] = sub
	r.start = r.out.Len()
	r.out.raw(`{"jsonrpc":"2.0","method":"blockchain.scripthash.subscribe","params":["`)
	r.out.buf = append(r.out.buf, sub.hash[:]...)
	r.out.raw(`",`)
	r.out.status(current)
	r.out.raw("]}\n")
	return r.checkGrowth()
}
