package esplora

import (
	"slices"

	"electrod/internal/chain"
	"electrod/internal/size"
)

func (r *request) mempool() (any, error) {
	histogram := [][2]float64{}
	var vsize int64
	for _, bin := range r.view.FeeHistogram() {
		histogram = append(histogram, [2]float64{bin.Rate, float64(bin.VSize)})
		vsize += bin.VSize
	}
	count, fees := r.view.MempoolSize()
	return map[string]any{"count": count, "vsize": vsize, "total_fee": fees, "fee_histogram": histogram}, nil
}

func (r *request) mempoolTxIDs() (any, error) {
	count, _ := r.view.MempoolSize()
	if err := r.meter.Reserve(size.Bytes(count * len(chain.TxID{}))); err != nil {
		return nil, err
	}
	return r.txIDs(slices.AppendSeq(make([]chain.TxID, 0, count), r.view.MempoolTxIDs())), nil
}

func (r *request) txIDs(ids []chain.TxID) *body {
	reply := r.newBody(jsonText)
	reply.list(len(ids), func(i int) { reply.json(ids[i]) })
	return reply
}

func (r *request) recentTxs() (any, error) {
	type arrivalJSON struct {
		TxID  chain.TxID   `json:"txid"`
		Fee   chain.Amount `json:"fee"`
		VSize int          `json:"vsize"`
		Value chain.Amount `json:"value"`
	}
	recent := []arrivalJSON{}
	for _, tx := range r.view.LatestArrivals(10) {
		recent = append(recent, arrivalJSON(tx))
	}
	return recent, nil
}
