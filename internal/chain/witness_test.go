package chain_test

import (
	"bytes"
	"errors"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/testkit/rigtest"
)

func TestAChangedWitnessFailsTheCommitment(t *testing.T) {
	raw := mainnetBlock(t, block574200)
	var block chain.Block
	rigtest.Check(t, block.Parse(raw))
	rigtest.Check(t, block.CheckWitnesses())

	var lastBytes []int // of each witness, the coinbase's first
	end := chain.FirstTxOffset(len(block.Txs))
	for _, tx := range block.Txs {
		end += len(tx.Raw)
		if tx.HasWitness() {
			const lockTime = 4
			lastBytes = append(lastBytes, end-lockTime-1)
		}
	}
	for _, at := range lastBytes[:3] {
		altered := bytes.Clone(raw)
		altered[at] ^= 1
		rigtest.Check(t, block.Parse(altered))
		if err := block.CheckWitnesses(); !errors.Is(err, chain.ErrMalformed) {
			t.Errorf("byte %d changed: %v", at, err)
		}
	}
}
