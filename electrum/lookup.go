package electrum

import (
	"electrod/query"
	"electrod/query/lookup"
)

// handleLookUp is what `electrod query` asks.
func handleLookUp(r *Responder, p *params) error {
	request := lookup.Request{Text: p.text(0), Network: r.Network, Gap: p.count(1)}
	if p.err != nil {
		return p.err
	}
	job, end := query.BeginJob(r.ctx)
	defer end()
	found, err := lookup.Run(job.Context(), r.view.In(job), request)
	if err != nil {
		return err
	}
	return r.out.json(found)
}
