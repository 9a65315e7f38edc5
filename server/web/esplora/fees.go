package esplora

import "math"

// feeEstimates are in satoshis per virtual byte, for the targets that the node has one for.
func (r *request) feeEstimates() (any, error) {
	targets := []int{144, 504, 1008}
	for target := range 25 {
		targets = append(targets, target+1)
	}
	estimates := map[int]float64{}
	for _, target := range targets {
		rate, err := r.view.EstimateFee(r.ctx, target, "")
		if err != nil {
			return nil, err
		}
		if rate > 0 {
			estimates[target] = math.Round(float64(rate)*1e8) / 1000
		}
	}
	return estimates, nil
}
