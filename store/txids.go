package store

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store/internal/page"
)

// TxPosition is a confirmed transaction and its place in the chain.
type TxPosition struct {
	ID     chain.TxID
	Num    chain.TxNum
	Height chain.Height
	Pos    int // in its block
}

// txidRun is a row of the txid table. It never changes.
type txidRun struct {
	first     chain.TxNum
	rollbacks int // of the snapshot that read it, since a rollback gives numbers to other transactions
	ids       []byte
}

// txidCache holds runs in Go's heap, in place of RocksDB's cache. A history
// needs one run for nearly every entry, and a read through cgo costs fifty times
// what a hit here does. Each run has one slot, and takes it from whichever had it.
type txidCache []atomic.Pointer[txidRun]

func newTxidCache(length size.Bytes) txidCache {
	return make(txidCache, max(1, int(length)/(txidsPerRun*txidSize+64)))
}

// txidReader turns numbers into txids. It is quickest for numbers in rising order.
type txidReader struct {
	snap   *Snapshot
	run    txidRun
	height chain.Height // of run
}

func (t *txidReader) at(num chain.TxNum) (TxPosition, error) {
	if num < t.run.first || num >= t.run.first+chain.TxNum(len(t.run.ids)/txidSize) {
		if err := t.load(num); err != nil {
			return TxPosition{}, err
		}
	}
	id := chain.TxID(t.run.ids[int(num-t.run.first)*txidSize:])
	return TxPosition{id, num, t.height, int(num - t.snap.blocks[t.height])}, nil
}

func (t *txidReader) load(num chain.TxNum) error {
	s := t.snap
	if num >= s.Tip().Next {
		return damaged("a row refers to transaction number %d, beyond the tip", num)
	}
	height := t.height
	if num < s.blocks[height] || num >= s.blocks[height+1] {
		height = s.blocks.height(num)
	}
	first := num - (num-s.blocks[height])%txidsPerRun
	// Runs of nearby blocks get different slots, even if they are short.
	slot := &s.store.txids[(uint64(first/txidsPerRun)+uint64(height))%uint64(len(s.store.txids))]
	run := slot.Load()
	if run == nil || run.first != first || run.rollbacks != s.rollbacks {
		run = &txidRun{first: first, rollbacks: s.rollbacks}
		if err := s.getWith(s.uncached, chainFamily, appendBodyKey(nil, first, txidsKind), func(row []byte) error {
			if run.ids = bytes.Clone(row); len(row) != txidSize*int(min(txidsPerRun, s.blocks[height+1]-first)) {
				return damaged("txids of block %d are missing", height)
			}
			return nil
		}); err != nil {
			return err
		}
		slot.Store(run)
	}
	t.run, t.height = *run, height
	return nil
}

// TxAt finds the transaction at a position in a block.
func (s *Snapshot) TxAt(h chain.Height, pos int) (TxPosition, error) {
	if err := s.checkHeight(h); err != nil {
		return TxPosition{}, err
	}
	if count := int(s.blocks[h+1] - s.blocks[h]); pos < 0 || pos >= count {
		return TxPosition{}, fmt.Errorf("position %d of block %d is %w: the block has %d transactions", pos, h, ErrNotFound, count)
	}
	table := txidReader{snap: s}
	return table.at(s.blocks[h] + chain.TxNum(pos))
}

// FindTx lists the places of a txid in chain order: none, one, or two for the
// early coinbases that were mined twice (BIP 30).
func (s *Snapshot) FindTx(id chain.TxID) (found []TxPosition, err error) {
	table := txidReader{snap: s}
	prefix := s.Key().Tx(id)
	err = txidPostings.each(s, prefix[:], 0, func(e page.Entry) error {
		candidate, err := table.at(e.Num())
		if err == nil && candidate.ID == id {
			found = append(found, candidate)
		}
		return err
	})
	return found, err
}
