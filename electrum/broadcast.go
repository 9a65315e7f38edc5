package electrum

import "electrod/internal/chain"

const maxPackage = 25

func (r *Responder) broadcast(p *params) error {
	tx := p.tx(0, p.values[0])
	if p.err != nil {
		return p.err
	}
	if err := r.view.Broadcast(r.ctx, tx); err != nil {
		return err
	}
	hashField(r.out, "", tx.ID)
	return nil
}

func (r *Responder) broadcastPackage(p *params) error {
	txs := p.txPackage(0)
	verbose := p.flag(1)
	if p.err != nil {
		return p.err
	}
	result, err := r.view.BroadcastPackage(r.ctx, txs)
	if err != nil {
		return err
	}
	if verbose {
		return r.out.json(result.Verdict)
	}
	type txError struct {
		TxID   chain.TxID `json:"txid"`
		Reason string     `json:"error"`
	}
	summary := struct {
		Success bool      `json:"success"`
		Errors  []txError `json:"errors,omitempty"`
	}{Success: result.Success}
	for _, refusal := range result.Refused {
		summary.Errors = append(summary.Errors, txError(refusal))
	}
	return r.out.json(summary)
}

func (p *params) txPackage(i int) (txs []*chain.Tx) {
	count := p.values[i].Get("#").Num
	if !p.values[i].IsArray() || count < 1 || count > maxPackage {
		p.fail(i, "a list of 1 to 25 transactions")
		return nil
	}
	for _, value := range p.values[i].Array() {
		txs = append(txs, p.tx(i, value))
	}
	return txs
}
