package esplora

import (
	"cmp"
	"math"

	"electrod/query"
)

func perVirtualByte(rate query.FeeRate) float64 { return math.Round(float64(rate)*1e8) / 1000 }

// feeEstimates are in satoshis per virtual byte, for the targets that the node has one for.
func (r *request) feeEstimates() (any, error) {
	targets := []int{144, 504, 1008}
	for target := range 25 {
		targets = append(targets, target+1)
	}
	estimates := map[int]float64{}
	for _, target := range targets {
		rate, err := r.view.Relay().EstimateFee(r.ctx, target, "")
		if err != nil {
			return nil, err
		}
		if rate > 0 {
			estimates[target] = perVirtualByte(rate)
		}
	}
	return estimates, nil
}

// recommendedFees are mempool.space's, in whole satoshis. Without the node's estimate, the mempool's depth stands in.
func (r *request) recommendedFees() (any, error) {
	relay, err := r.view.Relay().RelayFees(r.ctx)
	if err != nil {
		return nil, err
	}
	least := math.Ceil(perVirtualByte(max(relay.MempoolMinFee, relay.MinRelayTxFee)))
	fees := map[string]float64{"minimumFee": least}
	for _, level := range []struct {
		name   string
		blocks int
	}{{"economyFee", 144}, {"hourFee", 6}, {"halfHourFee", 3}, {"fastestFee", 1}} {
		estimate, err := r.view.Relay().EstimateFee(r.ctx, level.blocks, "")
		if err != nil {
			return nil, err
		}
		least = max(least, math.Ceil(cmp.Or(perVirtualByte(estimate), r.view.RateToBeat(level.blocks))))
		fees[level.name] = least
	}
	return fees, nil
}
