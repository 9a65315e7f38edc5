package electrum

import (
	"maps"
	"slices"
	"strings"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
)

type subscription struct {
	hash [2 * len(chain.ScriptHash{})]byte // as the client spelt it, since Electrum matches on the text
	told status
	by   scriptForm // a set: notifications go by the name of each method that has subscribed
}

var errNoSubscriptions = newError(codeLimitExceeded, "the server has no memory for more subscriptions")

func cloneText(p *params, i int) string { return strings.Clone(p.text(i)) }

// Subscriptions counts those of every kind.
func (s *Session) Subscriptions() int {
	return len(s.subscriptions) + len(s.outpoints) + len(s.txs)
}

// admitSubscription charges for one more, of any kind.
func (r *Responder) admitSubscription(cost size.Bytes) error {
	if r.Subscriptions() >= r.limits().Subscriptions {
		return newError(codeLimitExceeded, "subscription limit reached (%d)", r.limits().Subscriptions)
	}
	r.full = r.full || (cost > 0 && !r.conn.Keep(cost))
	if r.full {
		return errNoSubscriptions
	}
	return nil
}

func (s *Session) isWatched(id shortid.ScriptID) bool {
	_, subscribed := s.subscriptions[id]
	return subscribed || len(s.outpointsOf[id]) > 0
}

// watch comes before a subscription is noted.
func (r *Responder) watch(id shortid.ScriptID) error {
	r.actsAs(caller.Subscribed)
	if id == everyView {
		r.conn.WatchViews()
		return nil
	}
	if !r.isWatched(id) && !r.conn.Watch(id) {
		r.full = true
		return errNoSubscriptions
	}
	r.view.NoteSubscription(id)
	// Watching covers what is published from now on; this covers what was published since the view.
	if !r.view.IsLatest() {
		r.conn.Recheck(id)
	}
	return nil
}

// unwatch comes after a subscription is gone.
func (s *Session) unwatch(id shortid.ScriptID) {
	if id != everyView && !s.isWatched(id) {
		s.conn.Unwatch(id)
	}
	s.shrinkSubscriptions()
}

func handleSubscribe(r *Responder, p *params) error {
	hash := scriptHashParam(r, p)
	if p.err != nil {
		return p.err
	}
	id := r.view.ScriptID(hash)
	sub, known := r.subscriptions[id]
	if !known {
		if err := r.admitSubscription(0); err != nil { // which Watch charges for
			return err
		}
	}
	current, err := r.status(id)
	if err != nil {
		return err
	}
	if err := r.watch(id); err != nil {
		return err
	}
	if r.subscriptions == nil {
		r.subscriptions = map[shortid.ScriptID]subscription{}
	}
	sub.told = current
	sub.by |= p.method.script
	if p.method.script == byHash {
		copy(sub.hash[:], p.text(0))
	} else if !known {
		copy(sub.hash[:], hash.String())
	}
	r.subscriptions[id] = sub
	r.out.status(current)
	return nil
}

func handleUnsubscribe(r *Responder, p *params) error {
	id := scriptParam(r, p)
	if p.err != nil {
		return p.err
	}
	sub := r.subscriptions[id]
	known := sub.by&p.method.script != 0
	sub.by &^= p.method.script
	switch {
	case sub.by != 0:
		r.subscriptions[id] = sub
	case known:
		delete(r.subscriptions, id)
		r.unwatch(id)
	}
	return r.out.json(known)
}

// shrinkSubscriptions follows a removal. A map keeps the memory of its largest size, which is no longer charged.
func (s *Session) shrinkSubscriptions() {
	s.unsubscribed++
	if s.unsubscribed > s.Subscriptions() {
		s.subscriptions = maps.Collect(maps.All(s.subscriptions))
		s.outpoints = maps.Collect(maps.All(s.outpoints))
		s.outpointsOf = maps.Collect(maps.All(s.outpointsOf))
		s.txs = maps.Collect(maps.All(s.txs))
		s.unsubscribed = 0
	}
}

// Close ends the subscriptions.
func (s *Session) Close() {
	for _, scanner := range s.scanners {
		scanner.stop()
	}
	for _, out := range slices.Collect(maps.Keys(s.outpoints)) {
		s.dropOutpoint(out)
	}
	for id := range s.subscriptions {
		s.conn.Unwatch(id)
	}
	s.subscriptions = nil
}
