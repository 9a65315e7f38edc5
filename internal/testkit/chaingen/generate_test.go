package chaingen_test

import (
	"math"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/chaingen"

	"electrod/internal/testkit/rigtest"
)

func TestTheChainIsShapedLikeMainnet(t *testing.T) {
	rigtest.SkipIfShort(t)
	shape := chaingen.Shape{Seed: 3, Txs: 40_000, TxsPerBlock: 200, EmptyTail: 5}
	var txs, size, inputs, outputs, busiest, sameBlock, old float64
	uses := map[string]float64{}
	born := map[wire.OutPoint]int{}
	var last *wire.MsgBlock
	height := 0
	for last = range chaingen.Generate(shape) {
		height++
		for _, tx := range last.Transactions[1:] {
			txs++
			size += float64(tx.SerializeSize())
			for _, in := range tx.TxIn {
				inputs++
				at, ok := born[in.PreviousOutPoint]
				if at == height {
					sameBlock++
				} else if ok && height-at > 50 {
					old++
				}
			}
			id := tx.TxHash()
			for i, out := range tx.TxOut {
				outputs++
				uses[string(out.PkScript)]++
				busiest = max(busiest, uses[string(out.PkScript)])
				born[wire.OutPoint{Hash: id, Index: uint32(i)}] = height
			}
		}
	}
	for name, pair := range map[string][2]float64{
		"transactions": {txs, 40_000}, "bytes": {size / txs, 555}, "inputs": {inputs / txs, 2.5},
		"outputs": {outputs / txs, 2.75}, "new scripts": {float64(len(uses)) / outputs, 0.42},
	} {
		if math.Abs(pair[0]/pair[1]-1) > 0.03 {
			t.Errorf("%s: %v, want about %v", name, pair[0], pair[1])
		}
	}
	if busiest < outputs/50 || sameBlock < inputs/20 || old < inputs/20 {
		t.Errorf("the busiest script has %v of %v outputs; of %v spends %v are in the same block and %v are old",
			busiest, outputs, inputs, sameBlock, old)
	}
	var again *wire.MsgBlock
	for again = range chaingen.Generate(shape) {
		height--
	}
	if height != 0 || again.BlockHash() != last.BlockHash() || len(last.Transactions) != 1 {
		t.Error("the same seed must give the same chain, with an empty block at its end")
	}
}
