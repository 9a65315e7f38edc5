package electrum

import (
	"slices"
	"strconv"
	"strings"

	"electrod/node"
)

// maxFeeTarget is the furthest that Core estimates.
const maxFeeTarget = 1008

// rate writes a fee rate without an exponent, as the node does.
func (o *Output) rate(text string, r node.FeeRate) {
	o.buf = strconv.AppendFloat(append(o.buf, text...), float64(r), 'f', 8, 64)
}

func (t *Responder) estimateFee(p *params) error {
	target, mode := p.count(0), strings.ToLower(p.text(1))
	if !slices.Contains([]string{"", "unset", "economical", "conservative"}, mode) {
		p.fail(1, `"ECONOMICAL" or "CONSERVATIVE"`)
	}
	if p.err != nil {
		return p.err
	}
	t.host.BeforeWait()
	rate, err := t.Backend.EstimateFee(t.ctx, t.view.Chain.Tip().Hash, min(max(target, 1), maxFeeTarget), strings.Clone(mode))
	if rate == 0 {
		t.out.raw("-1") // Phoenix tests for the integer
	} else {
		t.out.rate("", rate)
	}
	return err
}

func (t *Responder) relayFee(*params) error {
	t.host.BeforeWait()
	fees, err := t.Backend.RelayFees(t.ctx)
	t.out.rate("", fees.MinRelayTxFee)
	return err
}

func (t *Responder) mempoolInfo(*params) error {
	t.host.BeforeWait()
	fees, err := t.Backend.RelayFees(t.ctx)
	t.out.rate(`{"mempoolminfee":`, fees.MempoolMinFee)
	t.out.rate(`,"minrelaytxfee":`, fees.MinRelayTxFee)
	t.out.rate(`,"incrementalrelayfee":`, fees.IncrementalRelayFee)
	t.out.raw("}")
	return err
}

func (t *Responder) feeHistogram(*params) error {
	pairs := [][2]any{}
	for _, bin := range t.view.Pool.FeeHistogram() {
		pairs = append(pairs, [2]any{bin.Rate, bin.VSize})
	}
	return t.out.json(pairs)
}
