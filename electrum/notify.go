package electrum

import (
	"slices"

	"electrod/internal/chain"
	"electrod/internal/panics"
	"electrod/internal/shortid"
	"electrod/query"
)

// mostNotified bounds a turn's notifications. They cannot be refused, so their memory is not asked for; but each
// takes less than its subscription was charged.
const mostNotified = 1000

// Notify writes the tip if it is new to the client, then silent payments, and then the statuses that have changed with
// some scripts. It takes a group of those at a time, and gives the rest, which must be notified before anything is
// answered. If it fails it writes the error and ends the session: nothing else can tell a wallet that it has missed
// something.
func (r *Responder) Notify(scripts []shortid.ScriptID) (rest []shortid.ScriptID, err error) {
	if !r.view.HasHeaders() { // the server is starting or stopping
		return nil, nil
	}
	if !r.followsTip && r.Subscriptions() == 0 && len(r.scanners) == 0 {
		r.seen = seen{r.view.Serial(), r.view.TipID()}
		return nil, nil
	}
	count := min(len(scripts), mostNotified)
	mark := r.out.Len()
	if err := r.writeNotifications(scripts[:count]); err != nil {
		r.out.truncate(mark)
		r.end("null", err)
		return nil, err
	}
	r.midway = count < len(scripts)
	return scripts[count:], nil
}

// seen is the last view that a session has had the changes of.
type seen struct {
	serial query.Serial
	tip    chain.BlockID
}

func (o *Output) notification(method string) {
	o.raw(`{"jsonrpc":"2.0","method":"`)
	o.raw(method)
	o.raw(`","params":`)
}

func (r *Responder) writeNotifications(scripts []shortid.ScriptID) (err error) {
	defer panics.Recover(&err)
	if r.followsTip && r.tip != r.view.Tip().Hash {
		r.out.notification("blockchain.headers.subscribe")
		r.out.raw("[")
		if err := writeTip(r); err != nil {
			return err
		}
		r.out.raw("]}\n")
	}
	newView, newTip, err := r.seeView()
	if err != nil {
		return err
	}
	for _, scanner := range r.scanners {
		if err := r.notifyScanner(scanner, newView); err != nil {
			return err
		}
	}
	if err := r.notifyScripts(scripts); err != nil {
		return err
	}
	for _, id := range slices.Concat(scripts, r.postponed.takeIfDue()) {
		if err := r.notifyOutpoints(id); err != nil {
			return err
		}
	}
	if !newView {
		return nil
	}
	if err := r.notifyOutpoints(everyView); err != nil {
		return err
	}
	return r.notifyTxs(newTip)
}

// seeView says what is new in the view, and notes whether the chain has lost the tip that the session saw before.
// It does not move to a new view until every changed script of the previous view has been notified.
func (r *Responder) seeView() (newView, newTip bool, err error) {
	if r.midway {
		return false, false, nil
	}
	before := r.seen
	r.seen = seen{r.view.Serial(), r.view.TipID()}
	r.reorganised = false
	if r.seen.tip != before.tip {
		kept, err := r.view.HasBlock(before.tip)
		if err != nil {
			return false, false, err
		}
		r.reorganised = !kept
	}
	return r.seen != before, r.seen.tip != before.tip, nil
}

func (r *Responder) notifyScripts(scripts []shortid.ScriptID) error {
	subscribed := slices.DeleteFunc(slices.Clone(scripts), func(id shortid.ScriptID) bool {
		_, ok := r.subscriptions[id]
		return !ok
	})
	if len(subscribed) >= GroupSize {
		if err := r.view.Yield(); err != nil {
			return err
		}
	}
	if len(subscribed) >= leastAhead && r.view.Cold() {
		r.readStatuses(subscribed)
		defer r.discardPrepared()
	}
	for _, id := range subscribed {
		if err := r.notifyScript(id); err != nil {
			return err
		}
	}
	return nil
}

// leastAhead spares the few notifications of a payment the wait for a turn at the disk.
const leastAhead = 8

// notifyScript writes a subscribed script's status if the client has been told another. From 1.7 on it does so after
// any reorg that has touched the script, as a transaction may now be in another block of the same height.
func (r *Responder) notifyScript(id shortid.ScriptID) error {
	sub := r.subscriptions[id]
	current, err := r.status(id)
	forced := r.reorganised && (sub.by&byScript != 0 || r.speaks(version17))
	if err != nil || (current == sub.told && !forced) {
		return err
	}
	sub.told = current
	r.subscriptions[id] = sub
	if sub.by&byHash != 0 {
		r.writeStatusOf("blockchain.scripthash.subscribe", &sub)
	}
	if sub.by&byScript != 0 {
		r.writeStatusOf("blockchain.scriptpubkey.subscribe", &sub)
	}
	return nil
}

func (r *Responder) writeStatusOf(method string, sub *subscription) {
	r.out.notification(method)
	r.out.raw(`["`)
	r.out.buf = append(r.out.buf, sub.hash[:]...)
	r.out.raw(`",`)
	r.out.status(sub.told)
	r.out.raw("]}\n")
	r.out.seal()
}
