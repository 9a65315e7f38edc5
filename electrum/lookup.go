package electrum

import "electrod/query"

// lookUp is what `electrod query` asks.
func (r *Responder) lookUp(p *params) error {
	lookup := query.Lookup{Text: p.text(0), Network: r.Network, Gap: p.count(1)}
	if p.err != nil {
		return p.err
	}
	ctx, end := query.BeginJob(r.ctx)
	defer end()
	found, err := r.view.Look(ctx, lookup)
	if err != nil {
		return err
	}
	return r.out.json(found)
}
