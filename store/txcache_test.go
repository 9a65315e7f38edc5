package store

import (
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
)

func TestARollbackEmptiesTheTxidCacheOnlyAboveTheFork(t *testing.T) {
	first, second := twoBranches()
	s := newStore(t, t.TempDir(), first, 100)
	defer s.Close()
	expectTxids := func(snap *Snapshot, want []*wire.MsgBlock) {
		t.Helper()
		for height, block := range want {
			tx, err := snap.TxAt(chain.Height(height), 0)
			if err != nil || tx.ID != chain.TxID(block.Transactions[0].TxHash()) {
				t.Fatalf("block %d has %s (%v)", height, tx.ID, err)
			}
		}
	}
	before := s.Snapshot()
	defer before.Release()
	expectTxids(before, first)

	const fork = 20
	moveTo(t, s, fork, second)
	after := s.Snapshot()
	defer after.Release()
	for height := range after.Tip().Height {
		place := after.blocks.runIn(height, after.blocks[height])
		cached := s.txs.run(place, after.cacheKey(place.first)) != nil
		if cached != (height <= fork) {
			t.Errorf("block %d is cached: %t", height, cached)
		}
	}
	expectTxids(after, second)
	expectTxids(before, first)

	moveTo(t, s, fork-5, first)
	last := s.Snapshot()
	defer last.Release()
	expectTxids(after, second)
	expectTxids(last, first)
}
