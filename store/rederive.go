package store

import (
	"bytes"
	"errors"
	"slices"

	"electrod/internal/chain"
	"electrod/store/internal/page"
)

// CheckBlock works a block out afresh from the node's data, and compares the index with that.
func (s *Snapshot) CheckBlock(height chain.Height, source BlockSource) error {
	effect, history, block, err := s.derive(height, source)
	if err != nil {
		return err
	}
	if err := s.checkLocations(height, block); err != nil {
		return err
	}
	for id, want := range history {
		got, err := s.entriesIn(id, height)
		if err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return damaged("a history has the wrong entries for block %d", height)
		}
	}
	return s.checkCoinsOf(height, effect)
}

func (s *Snapshot) checkLocations(height chain.Height, block *chain.Block) error {
	for i := range block.Txs {
		loc, err := s.Locate(TxPosition{Height: height, Pos: i})
		if err != nil {
			return err
		}
		end := loc.Offset + loc.Size
		if end > len(block.Raw) || !bytes.Equal(block.Raw[loc.Offset:end], block.Txs[i].Raw) {
			return damaged("the size of transaction %d in block %d is wrong", i, height)
		}
	}
	return nil
}

func (s *Snapshot) checkCoinsOf(height chain.Height, effect *Effect) error {
	// A coin that the block made may since have been spent or replaced.
	for _, made := range effect.Created {
		now, err := s.Coin(made.ID)
		if err != nil {
			return err
		}
		if now != nil && now.Num <= made.Num && *now != made {
			return damaged("a coin from block %d is wrong", height)
		}
	}
	for _, spent := range effect.Spent {
		now, err := s.Coin(spent.ID)
		if err != nil {
			return err
		}
		if now != nil && now.Num == spent.Num {
			return damaged("a coin that block %d spent is still there", height)
		}
	}
	return nil
}

func (s *Snapshot) entriesIn(id string, height chain.Height) (entries []page.Entry, err error) {
	err = scriptPostings.each(s, []byte(id), s.blocks[height], func(e page.Entry) error {
		if e.Num() >= s.blocks[height+1] {
			return errEndOfRange
		}
		entries = append(entries, e)
		return nil
	})
	if errors.Is(err, errEndOfRange) {
		err = nil
	}
	return entries, err
}

// Preview works out what blocks that follow the tip would do, without applying them.
func (s *Snapshot) Preview(hashes []chain.BlockHash, source BlockSource, visit func(*Effect)) error {
	coins := newCoinOverlay(s)
	first := s.Tip().Next
	for _, hash := range hashes {
		block, err := source.Block(hash)
		if err != nil {
			return err
		}
		if err := coins.prefetch(block); err != nil {
			return err
		}
		effect, _, err := evaluate(block, first, s.Key(), coins.find)
		if err != nil {
			return err
		}
		coins.apply(effect)
		visit(effect)
		first += chain.TxNum(len(block.Txs))
	}
	return nil
}
