package electrum

import (
	"errors"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/query"
)

func handleBroadcast(r *Responder, p *params) error {
	release, err := reserveBroadcast(r, p.values[0])
	if err != nil {
		return err
	}
	defer release()
	tx := p.tx(0, p.values[0])
	if p.err != nil {
		return p.err
	}
	if err := r.view.Relay().Broadcast(r.ctx, tx); err != nil {
		return err
	}
	hashField(r.out, "", tx.ID)
	return nil
}

func handleBroadcastPackage(r *Responder, p *params) error {
	release, err := reserveBroadcast(r, p.values[0])
	if err != nil {
		return err
	}
	defer release()
	txs := p.txPackage(0)
	verbose := p.flag(1)
	if p.err != nil {
		return p.err
	}
	result, err := r.view.Relay().BroadcastPackage(r.ctx, txs)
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
	refused := result.Refused
	if !result.Success && len(refused) == 0 && len(result.Accepted) == 0 {
		for _, tx := range txs {
			refused = append(refused, query.Refusal{TxID: tx.ID})
		}
	}
	for _, refusal := range refused {
		summary.Errors = append(summary.Errors, txError{refusal.TxID, reasonOf(refusal, result)})
	}
	return r.out.json(summary)
}

func (p *params) txPackage(i int) (txs []*chain.Tx) {
	values := shortList(p.values[i], query.MaxPackage)
	if len(values) == 0 {
		p.fail(i, "a list of 1 to 25 transactions")
	}
	for _, value := range values {
		txs = append(txs, p.tx(i, value))
	}
	return txs
}

// reserveBroadcast finds the memory to parse and send the transactions in a parameter.
func reserveBroadcast(r *Responder, param gjson.Result) (release func(), err error) {
	cost := query.BroadcastCost(len(param.Raw) / 2)
	err = r.conn.Reserve(cost)
	if errors.Is(err, size.ErrNeverFits) {
		err = newError(jsonrpc2.CodeInvalidRequest, "request %s", err)
	}
	return func() { r.conn.Release(cost) }, err
}

// reasonOf gives the node's reason for refusing the package as a whole, where it has none for the transaction.
func reasonOf(refusal query.Refusal, result query.PackageResult) string {
	if refusal.Reason == "" || refusal.Reason == "package-not-validated" {
		return gjson.GetBytes(result.Verdict, "package_msg").Str
	}
	return refusal.Reason
}

func handleTestMempoolAccept(r *Responder, p *params) error {
	release, err := reserveBroadcast(r, p.values[0])
	if err != nil {
		return err
	}
	defer release()
	txs := p.txPackage(0)
	if p.err != nil {
		return p.err
	}
	verdicts, err := r.view.Relay().TestBroadcast(r.ctx, txs)
	if err != nil {
		return err
	}
	type result struct {
		TxID      chain.TxID `json:"txid"`
		WitnessID chain.TxID `json:"wtxid"`
		Allowed   *bool      `json:"allowed,omitempty"`
		Reason    string     `json:"reason,omitempty"`
	}
	results := make([]result, len(verdicts))
	for i, verdict := range verdicts {
		results[i] = result(verdict)
	}
	return r.out.json(results)
}
