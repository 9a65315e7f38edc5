package query

import (
	"context"
	"iter"

	"electrod/internal/chain"
	"electrod/node"
	"electrod/sync/mempool"
)

// Arrival is a transaction of the mempool.
type Arrival struct {
	TxID  chain.TxID
	Fee   chain.Amount
	VSize int
	Value chain.Amount // of its outputs
}

// LatestArrivals lists up to count transactions of the mempool, the newest first.
func (v View) LatestArrivals(count int) []Arrival {
	latest := []Arrival{}
	for tx := range v.pinned.Pool.Newest() {
		if len(latest) == count {
			break
		}
		latest = append(latest, Arrival{tx.ID, tx.Fee, tx.VSize(), tx.Value()})
	}
	return latest
}

// MempoolSize counts the mempool's transactions, and adds up their fees.
func (v View) MempoolSize() (count int, fees chain.Amount) {
	return v.pinned.Pool.Len(), v.pinned.Pool.TotalFee()
}

// MempoolTxIDs gives them all.
func (v View) MempoolTxIDs() iter.Seq[chain.TxID] {
	return func(yield func(chain.TxID) bool) {
		v.pinned.Pool.Newest()(func(tx *mempool.Tx) bool { return yield(tx.ID) })
	}
}

// Verdict says whether the node would take a transaction.
type Verdict = node.Verdict

// TestBroadcast asks whether the node would take transactions, and relays none of them.
func (r Relay) TestBroadcast(ctx context.Context, txs []*chain.Tx) ([]Verdict, error) {
	r.view.meter.BeforeWait()
	verdicts, err := askNode(ctx, r.view, func(ctx context.Context) ([]Verdict, error) {
		return r.view.service.node.TestAccept(ctx, rawsOf(txs))
	})
	policy := r.view.service.relay
	for i := range min(len(verdicts), len(txs)) {
		if policy.burnsTooMuch(txs[i]) { // which the node does not test
			verdicts[i].Allowed = new(false)
			verdicts[i].Reason = policy.errBurn().Error()
		}
	}
	return verdicts, policy.asRejection(err)
}

func rawsOf(txs []*chain.Tx) [][]byte {
	raws := make([][]byte, len(txs))
	for i, tx := range txs {
		raws[i] = tx.Raw
	}
	return raws
}
