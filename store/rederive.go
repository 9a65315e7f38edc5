package store

import (
	"bytes"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// BlockSource supplies what the index does not keep, for a block that has no
// undo record. Both methods must also work for blocks that have become stale.
type BlockSource interface {
	Block(chain.BlockHash) (*chain.Block, error)
	Tx(chain.TxLocation) (*chain.Tx, error)
}

// derive works out a block's effect and history entries from the block and the transactions that it spends.
func (s *Snapshot) derive(height chain.Height, source BlockSource) (*Effect, blockPostings, *chain.Block, error) {
	hash, err := s.BlockHash(height)
	if err != nil {
		return nil, nil, nil, err
	}
	block, err := source.Block(hash)
	if err != nil {
		return nil, nil, nil, err
	}
	// A coinbase that repeats an earlier one is taken to have replaced it
	// unspent, as both of mainnet's did.
	before := func(out chain.OutPoint, _ shortid.CoinID) (*Coin, error) {
		return s.formerCoin(out, height, source)
	}
	effect, history, err := evaluate(block, s.blocks[height], s.Key(), before)
	return effect, history, block, err
}

// formerCoin rebuilds the coin that the last block below height made at out.
func (s *Snapshot) formerCoin(out chain.OutPoint, height chain.Height, source BlockSource) (*Coin, error) {
	places, err := s.FindTx(out.TxID)
	places = slices.DeleteFunc(places, func(tx TxPosition) bool { return tx.Height >= height })
	if len(places) == 0 || err != nil {
		return nil, err
	}
	place := places[len(places)-1]
	loc, err := s.Locate(place)
	if err != nil {
		return nil, err
	}
	tx, err := source.Tx(loc)
	if err != nil || int(out.Index) >= len(tx.Outputs) {
		return nil, err
	}
	output := tx.Outputs[out.Index]
	script := s.Key().Script(chain.HashScript(output.Script))
	return &Coin{s.Key().Coin(out), script, place.Num, out.Index, output.Value}, nil
}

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
