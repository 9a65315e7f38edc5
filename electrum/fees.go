package electrum

import (
	"slices"
	"strconv"
	"strings"

	"electrod/query"
)

// rate writes a fee rate without an exponent, as the node does.
func (o *Output) rate(text string, rate query.FeeRate) {
	o.raw(text)
	o.buf = strconv.AppendFloat(o.buf, float64(rate), 'f', 8, 64)
}

func handleEstimateFee(r *Responder, p *params) error {
	target := p.count(0)
	mode := strings.ToLower(p.text(1))
	if !slices.Contains([]string{"", "unset", "economical", "conservative"}, mode) {
		p.fail(1, `"ECONOMICAL" or "CONSERVATIVE"`)
	}
	if p.err != nil {
		return p.err
	}
	rate, err := r.view.Relay().EstimateFee(r.ctx, target, mode)
	if rate == 0 {
		r.out.raw("-1") // Phoenix tests for the integer
	} else {
		r.out.rate("", rate)
	}
	return err
}

func handleRelayFee(r *Responder, _ *params) error {
	fees, err := r.view.Relay().RelayFees(r.ctx)
	r.out.rate("", fees.MinRelayTxFee)
	return err
}

func handleMempoolInfo(r *Responder, _ *params) error {
	fees, err := r.view.Relay().RelayFees(r.ctx)
	r.out.rate(`{"mempoolminfee":`, fees.MempoolMinFee)
	r.out.rate(`,"minrelaytxfee":`, fees.MinRelayTxFee)
	r.out.rate(`,"incrementalrelayfee":`, fees.IncrementalRelayFee)
	r.out.raw("}")
	return err
}

func handleFeeHistogram(r *Responder, _ *params) error {
	pairs := [][2]any{}
	for _, bin := range r.view.FeeHistogram() {
		pairs = append(pairs, [2]any{bin.Rate, bin.VSize})
	}
	return r.out.json(pairs)
}

func handleRecentTxs(r *Responder, _ *params) error {
	items := r.out.list()
	defer items.end()
	for _, tx := range r.view.LatestArrivals(10) {
		items.next()
		hashField(r.out, `{"txid":`, tx.TxID)
		field(r.out, `,"fee":`, tx.Fee)
		field(r.out, `,"vsize":`, tx.VSize)
		r.out.raw("}")
	}
	return nil
}
