package query

import (
	"context"
	"strings"
	"time"

	"electrod/internal/chain"
	"electrod/node"
	"electrod/sync/mempool"
)

type (
	// FeeRate is in BTC per 1,000 virtual bytes.
	FeeRate = node.FeeRate
	// RelayFees are the node's minimum rates.
	RelayFees = node.RelayFees
	// FeeBin is the mempool's transactions that pay at least its rate, and less than the bin before.
	FeeBin = mempool.FeeBin
)

// maxFeeTarget is the furthest that Core estimates.
const maxFeeTarget = 1008

// cached is an answer of the node's about fees.
type cached[T any] struct {
	value T
	at    time.Time
}

func (c *cached[T]) isFresh() bool { return time.Since(c.at) < 10*time.Second }

type estimateKey struct {
	tip    chain.BlockHash
	target int
	mode   string
}

// EstimateFee gives the rate that confirms within target blocks, or 0 if the node has no estimate. The mode is
// the node's, and may be empty.
func (r Relay) EstimateFee(ctx context.Context, target int, mode string) (FeeRate, error) {
	s := r.view.service
	target = min(max(target, 1), maxFeeTarget)
	key := estimateKey{r.view.Tip().Hash, target, strings.Clone(mode)} // or the cache would keep the client's whole line
	if known, ok := s.estimates.Get(key); ok && known.isFresh() {
		return known.value, nil
	}
	r.view.meter.BeforeWait()
	rate, err := askNode(ctx, r.view, func(ctx context.Context) (FeeRate, error) {
		return s.node.Relay().EstimateFee(ctx, target, mode)
	})
	if err != nil {
		return 0, err
	}
	s.estimates.Add(key, cached[FeeRate]{rate, time.Now()})
	return rate, nil
}

// RelayFees gives the node's minimum rates. While the node is away it repeats the last answer, since wallets leave a
// server that cannot give one.
func (r Relay) RelayFees(ctx context.Context) (RelayFees, error) {
	known := r.view.service.relayFees.Load()
	if known != nil && known.isFresh() {
		return known.value, nil
	}
	r.view.meter.BeforeWait()
	fees, err := askNode(ctx, r.view, r.view.service.node.Relay().RelayFees)
	if err == nil {
		r.view.service.relayFees.Store(&cached[RelayFees]{fees, time.Now()})
	} else if known != nil {
		return known.value, nil
	}
	return fees, err
}

// FeeHistogram lists the mempool's bins that are not empty, highest rate first.
func (v View) FeeHistogram() []FeeBin { return v.pinned.Pool.FeeHistogram() }

// RateToBeat is what the mempool pays, in satoshis a virtual byte, at a depth of so many full blocks. It is 0 if the
// mempool is not that deep.
func (v View) RateToBeat(blocks int) float64 {
	const blockVSize = 1_000_000
	var depth int64
	for _, bin := range v.FeeHistogram() {
		depth += bin.VSize
		if depth >= int64(blocks)*blockVSize {
			return bin.Rate
		}
	}
	return 0
}
