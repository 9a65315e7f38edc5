package electrum

import (
	"context"
	"errors"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
)

// outpointSubscription is woken by its script, since whatever funds or spends an output is in that script's history.
type outpointSubscription struct {
	query.OutputQuestion        // whose Earlier is what the client was told
	txid                 string // as the client spelt it
	watched              shortid.ScriptID
	owed                 bool // a notification for a reorg, even if nothing has changed
	failures             streak
}

const outpointCost size.Bytes = 500

// everyView stands in for the script of an output that is in no history. It counts as changed with every view.
var everyView shortid.ScriptID

func (p *params) outPoint() chain.OutPoint {
	return chain.OutPoint{TxID: hashParam[chain.TxID](p, 0), Index: chain.OutIndex(p.count(1))}
}

func askOutpoint(r *Responder, p *params) (*outpointSubscription, error) {
	out := p.outPoint()
	hint := chain.Output{Script: p.script(2)}
	if p.err != nil {
		return nil, p.err
	}
	sub := &outpointSubscription{OutputQuestion: query.OutputQuestion{OutPoint: out}}
	sub.Script = r.view.ScriptID(chain.HashScript(hint.Script))
	if err := updateOutpoint(r, sub); err != nil {
		return nil, err
	}
	sub.watched = sub.Script
	if hint.Unspendable() {
		sub.watched = everyView
	}
	return sub, nil
}

func updateOutpoint(r *Responder, sub *outpointSubscription) error {
	// The search reads other people's transactions, which are not to be saved.
	_, err := r.view.For(caller.Browsing).Outputs().State(r.ctx, &sub.OutputQuestion)
	if errors.Is(err, query.ErrTooBusy) {
		return errHistoryTooLarge
	}
	return err
}

func (o *Output) outputState(state query.OutputState) {
	o.raw("{")
	if state.Exists {
		field(o, `"funder_height":`, state.FunderHeight)
	}
	if state.Spent {
		hashField(o, `,"spender_txhash":`, state.Spender)
		field(o, `,"spender_height":`, state.SpenderHeight)
	}
	o.raw("}")
}

func handleOutpointStatus(r *Responder, p *params) error {
	sub, err := askOutpoint(r, p)
	if err == nil {
		r.out.outputState(sub.Earlier)
	}
	return err
}

func handleSubscribeOutpoint(r *Responder, p *params) error {
	sub, err := askOutpoint(r, p)
	if err != nil {
		return err
	}
	sub.txid = cloneText(p, 0)
	r.out.outputState(sub.Earlier)
	if err := r.checkSize(); err != nil { // now, so that a subscription that took effect says so
		return err
	}
	r.dropOutpoint(sub.OutPoint)
	if err := r.admitSubscription(outpointCost); err != nil {
		return err
	}
	if err := r.watch(sub.watched); err != nil {
		r.conn.Forget(outpointCost)
		return err
	}
	if r.outpoints == nil {
		r.outpoints = map[chain.OutPoint]*outpointSubscription{}
		r.outpointsOf = map[shortid.ScriptID]map[*outpointSubscription]struct{}{}
	}
	if r.outpointsOf[sub.watched] == nil {
		r.outpointsOf[sub.watched] = map[*outpointSubscription]struct{}{}
	}
	r.outpoints[sub.OutPoint] = sub
	r.outpointsOf[sub.watched][sub] = struct{}{}
	return nil
}

func handleUnsubscribeOutpoint(r *Responder, p *params) error {
	out := p.outPoint()
	if p.err != nil {
		return p.err
	}
	return r.out.json(r.dropOutpoint(out))
}

// dropOutpoint reports whether there was a subscription.
func (s *Session) dropOutpoint(out chain.OutPoint) bool {
	sub := s.outpoints[out]
	if sub == nil {
		return false
	}
	delete(s.outpoints, out)
	delete(s.outpointsOf[sub.watched], sub)
	if len(s.outpointsOf[sub.watched]) == 0 {
		delete(s.outpointsOf, sub.watched)
	}
	s.conn.Forget(outpointCost)
	s.unwatch(sub.watched)
	return true
}

// notifyOutpoints writes the statuses of a script's outputs, as far as the client has been told others.
func (r *Responder) notifyOutpoints(script shortid.ScriptID) error {
	for sub := range r.outpointsOf[script] {
		sub.owed = sub.owed || r.reorganised
		if sub.Earlier.SpenderHeight > 0 && !sub.owed {
			continue
		}
		if r.postponed.nodeIsSilent {
			r.postponed.add(script, r.conn.Wake)
			continue
		}
		err := r.notifyOutpoint(sub)
		if err == nil {
			sub.failures = streak{}
			continue
		}
		if err := sub.failures.extend(err); err != nil {
			return err
		}
		r.postponed.add(script, r.conn.Wake)
		r.postponed.nodeIsSilent = errors.Is(err, context.DeadlineExceeded)
	}
	return nil
}

func (r *Responder) notifyOutpoint(sub *outpointSubscription) error {
	if err := r.view.Yield(); err != nil {
		return err
	}
	told := sub.Earlier
	if err := updateOutpoint(r, sub); err != nil || (sub.Earlier == told && !sub.owed) {
		return err
	}
	sub.owed = false
	r.out.notification("blockchain.outpoint.subscribe")
	field(r.out, `["`+sub.txid+`",`, sub.Index)
	r.out.raw(",")
	r.out.outputState(sub.Earlier)
	r.out.raw("]}\n")
	r.out.seal()
	return nil
}

func handleUtxoInfo(r *Responder, p *params) error {
	out := p.outPoint()
	if p.err != nil {
		return p.err
	}
	output, err := r.view.Outputs().Unspent(r.ctx, out)
	if err != nil || output == nil {
		r.out.raw("null")
		return err
	}
	field(r.out, `{"value":`, output.Value)
	hashField(r.out, `,"scripthash":`, output.Script)
	if output.Position != nil {
		field(r.out, `,"confirmed_height":`, output.Position.Height)
	}
	r.out.raw("}")
	return nil
}
