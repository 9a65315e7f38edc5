package electrum

import (
	"encoding/json"
	"strings"

	"electrod/internal/chain"
	"electrod/node"
)

// rejectionPrefix is how Nunchuk knows a rejection. Electrum looks for the node's
// reason anywhere in the text, so this must not hold "version", "dust" or "coinbase".
const rejectionPrefix = "the transaction was rejected by network rules."

const maxPackage = 25

// rejection words the node's refusal for this client. Sparrow has advice for
// most reasons only if the text starts with them, and for one only after the prefix.
func (s *Session) rejection(err error) error {
	reason, ok := node.Rejection(err)
	switch {
	case !ok:
		return err
	case strings.HasPrefix(s.client, "Sparrow") && !strings.Contains(reason, "mempool min fee not met"):
		return newError(codeBadRequest, "%s", reason)
	}
	return newError(codeBadRequest, "%s\n\n%s", rejectionPrefix, reason)
}

func (t *Responder) broadcast(p *params) error {
	tx := p.tx(0, p.values[0])
	if p.err != nil {
		return p.err
	}
	t.host.BeforeWait()
	if err := t.Backend.Broadcast(t.ctx, tx); err != nil {
		return t.rejection(err)
	}
	t.refresh()
	hashField(t.out, "", tx.ID)
	return nil
}

func (t *Responder) broadcastPackage(p *params) error {
	var txs []*chain.Tx
	if count := p.values[0].Get("#").Num; !p.values[0].IsArray() || count < 1 || count > maxPackage {
		p.fail(0, "a list of 1 to 25 transactions")
	} else {
		for _, value := range p.values[0].Array() {
			txs = append(txs, p.tx(0, value))
		}
	}
	verbose := p.flag(1)
	if p.err != nil {
		return p.err
	}
	t.host.BeforeWait()
	verdict, err := t.Backend.BroadcastPackage(t.ctx, txs)
	if err != nil {
		return t.rejection(err)
	}
	if t.refresh(); verbose {
		return t.out.json(verdict)
	}
	return t.summarise(verdict, txs)
}

// summarise lists the errors in the package's order, which the node's map by wtxid loses.
func (t *Responder) summarise(verdict json.RawMessage, txs []*chain.Tx) error {
	type txResult struct {
		TxID  chain.TxID `json:"txid"`
		Error string     `json:"error"`
	}
	var parsed struct {
		Message string                  `json:"package_msg"`
		Results map[chain.TxID]txResult `json:"tx-results"`
	}
	if err := json.Unmarshal(verdict, &parsed); err != nil {
		return err
	}
	summary := struct {
		Success bool       `json:"success"`
		Errors  []txResult `json:"errors,omitempty"`
	}{Success: parsed.Message == "success"}
	for _, tx := range txs {
		if result := parsed.Results[tx.WitnessID()]; result.Error != "" {
			summary.Errors = append(summary.Errors, result)
		}
	}
	return t.out.json(summary)
}
