package query_test

import (
	"testing"

	"electrod/internal/chain"
	"electrod/query/querytest"
)

func TestPrevoutsReadEachBlockOnce(t *testing.T) {
	b := querytest.NewBuilder()
	coins := b.Scatter()
	sweep := b.Sweep(coins...)
	b.Mine()
	x, blockReads := querytest.StartCounting(t, b.Blocks)
	txs, err := x.View().Txs().Detailed(t.Context(), []chain.TxID{chain.TxID(sweep.TxHash())})
	if err != nil || txs[0].Fee() != coins[0].Value*chain.Amount(len(coins)-1) {
		t.Fatalf("a wrong fee, or %v", err)
	}
	if int(blockReads.Load()) > len(b.Blocks) {
		t.Errorf("%d reads in a chain of %d blocks", blockReads.Load(), len(b.Blocks))
	}
}
