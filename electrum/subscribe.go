package electrum

import (
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/query"
)

type subscription struct {
	hash [2 * len(chain.ScriptHash{})]byte // as the client spelt it, since Electrum matches on the text
	told status
}

var errNoSubscriptions = newError(codeLimitExceeded, "the server has no memory for more subscriptions")

func (r *Responder) subscribe(p *params) error {
	id := r.script(p)
	if p.err != nil {
		return p.err
	}
	_, known := r.subscriptions[id]
	if !known && len(r.subscriptions) >= r.Limits.Subscriptions {
		return newError(codeLimitExceeded, "subscription limit reached (%d)", r.Limits.Subscriptions)
	}
	if !known && r.full {
		return errNoSubscriptions
	}
	current, err := r.status(id)
	if err != nil {
		return err
	}
	if !known {
		r.full = !r.conn.Watch(id)
		if r.full {
			return errNoSubscriptions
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
		r.shrinkSubscriptions()
	}
	return r.out.json(known)
}

// shrinkSubscriptions follows a removal. A map keeps the memory of its largest size, which is no longer charged.
func (s *Session) shrinkSubscriptions() {
	s.unsubscribed++
	if s.unsubscribed > len(s.subscriptions) {
		s.subscriptions = maps.Collect(maps.All(s.subscriptions))
		s.unsubscribed = 0
	}
}

// Notify writes the tip if it is new to the client, and then the statuses of those scripts that have changed. It
// takes a group of them at a time, and gives the rest, which must be notified before anything is answered. If it fails
// the connection must be closed: nothing else can tell a wallet that it has missed something.
func (r *Responder) Notify(scripts []shortid.ScriptID) (rest []shortid.ScriptID, err error) {
	if !r.followsTip && len(r.subscriptions) == 0 {
		return nil, nil
	}
	count := min(len(scripts), mostNotified)
	mark := r.out.Len()
	if err := r.writeNotifications(scripts[:count]); err != nil {
		r.out.truncate(mark)
		return nil, r.wireError(err)
	}
	return scripts[count:], nil
}

// mostNotified bounds a turn's notifications. They cannot be refused, so their memory is not asked for; but each
// takes less than its subscription was charged.
const mostNotified = 1000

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
	watched := slices.DeleteFunc(slices.Clone(scripts), func(id shortid.ScriptID) bool {
		_, ok := r.subscriptions[id]
		return !ok
	})
	if len(watched) >= GroupSize {
		if err := r.view.Yield(); err != nil {
			return err
		}
	}
	if len(watched) >= leastAhead && r.view.Cold() {
		r.readStatuses(watched)
		defer r.discardPrepared()
	}
	for _, id := range watched {
		if err := r.notifyScript(id); err != nil {
			return err
		}
	}
	return nil
}

// leastAhead spares the few notifications of a payment the wait for a turn at the disk.
const leastAhead = 8

// notifyScript writes a subscribed script's status if the client has been told another.
func (r *Responder) notifyScript(id shortid.ScriptID) error {
	sub := r.subscriptions[id]
	current, err := r.status(id)
	if err != nil || current == sub.told {
		return err
	}
	sub.told = current
	r.subscriptions[id] = sub
	r.out.raw(`{"jsonrpc":"2.0","method":"blockchain.scripthash.subscribe","params":["`)
	r.out.buf = append(r.out.buf, sub.hash[:]...)
	r.out.raw(`",`)
	r.out.status(current)
	r.out.raw("]}\n")
	r.out.seal()
	return nil
}
