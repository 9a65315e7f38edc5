package store

import (
	"fmt"

	"electrod/internal/chain"
	"electrod/store/internal/page"
)

// TxRef is a confirmed transaction and its place in the chain.
type TxRef struct {
	ID     chain.TxID
	Num    chain.TxNum
	Height chain.Height
	Pos    int // in its block
}

// txidReader turns numbers into txids. It keeps the last run that it read
// pinned, so numbers in rising order cost one read a run.
type txidReader struct {
	snap   *Snapshot
	key    []byte
	pinned interface{ Destroy() }
	run    []byte
	first  chain.TxNum // of run
	height chain.Height
}

func (t *txidReader) at(num chain.TxNum) (TxRef, error) {
	if num < t.first || num >= t.first+chain.TxNum(len(t.run)/txidSize) {
		if err := t.load(num); err != nil {
			return TxRef{}, err
		}
	}
	id := chain.TxID(t.run[int(num-t.first)*txidSize:])
	return TxRef{id, num, t.height, int(num - t.snap.blocks[t.height])}, nil
}

func (t *txidReader) load(num chain.TxNum) error {
	t.close()
	s := t.snap
	if num >= s.Tip().Next {
		return damaged("a row refers to transaction number %d, beyond the tip", num)
	}
	t.height = s.blocks.height(num)
	t.first = num - (num-s.blocks[t.height])%txidsPerRun
	t.key = appendBodyKey(t.key[:0], t.first, txidsKind)
	row, err := s.db.GetPinnedCF(s.oneID, s.families[chainFamily], t.key)
	if err != nil {
		return classify(err)
	}
	t.pinned, t.run = row, row.Data()
	if len(t.run) != txidSize*int(min(txidsPerRun, s.blocks[t.height+1]-t.first)) {
		t.close()
		return damaged("txids of block %d are missing", t.height)
	}
	return nil
}

func (t *txidReader) close() {
	if t.pinned != nil {
		t.pinned.Destroy()
	}
	t.pinned, t.run = nil, nil
}

// TxAt finds the transaction at a position in a block.
func (s *Snapshot) TxAt(h chain.Height, pos int) (TxRef, error) {
	if err := s.checkHeight(h); err != nil {
		return TxRef{}, err
	}
	if count := int(s.blocks[h+1] - s.blocks[h]); pos < 0 || pos >= count {
		return TxRef{}, fmt.Errorf("position %d of block %d is %w: the block has %d transactions", pos, h, ErrNotFound, count)
	}
	table := txidReader{snap: s}
	defer table.close()
	return table.at(s.blocks[h] + chain.TxNum(pos))
}

// FindTx lists the places of a txid in chain order: none, one, or two for the
// early coinbases that were mined twice (BIP 30).
func (s *Snapshot) FindTx(id chain.TxID) (found []TxRef, err error) {
	table := txidReader{snap: s}
	defer table.close()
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
