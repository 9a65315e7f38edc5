package store

import (
	"errors"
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

// Rollback removes the tip block, leaving no row that refers to its transaction
// numbers, and returns the effect that it undid.
func (s *Store) Rollback(source BlockSource) (effect *Effect, err error) {
	err = s.change(unsynced, func(from *Snapshot, b batch, next *contents) error {
		height := from.Tip().Height
		if from.resumeState != nil {
			return errFirstSync
		}
		if height == 0 {
			return errors.New("the genesis block cannot be rolled back")
		}
		parent, err := from.BlockHash(height - 1)
		if err != nil {
			return err
		}
		effect, err = from.Effect(height, source)
		if err != nil {
			return err
		}
		if err := from.removeTip(b, effect); err != nil {
			return err
		}
		s.retractOptional(b, next, parent)
		next.retract(parent)
		return nil
	})
	return effect, err
}

// retract makes the tip's parent the tip.
func (c *contents) retract(parent chain.BlockHash) {
	height := c.Tip.Height
	c.Tip = Tip{height - 1, parent, c.blocks[height]}
	c.blocks = slices.Clip(c.blocks[:height+1])
	c.Packed = min(c.Packed, height-1)
	c.Folded = min(c.Folded, height-1)
	c.UndoFrom = min(c.UndoFrom, height)
	c.rollbacks++
	c.rewrites++
}

func (r *reader) readUndo(height chain.Height) (*Effect, error) {
	effect := new(Effect)
	return effect, r.get(undoFamily, undoKey(height), func(record []byte) error {
		if record == nil {
			return damaged("the undo record of block %d is missing", height)
		}
		return effect.decode(record)
	})
}

// Effect is what a block did: its undo record, if it has one.
func (s *Snapshot) Effect(height chain.Height, source BlockSource) (*Effect, error) {
	if height >= s.UndoFrom {
		return s.readUndo(height)
	}
	effect, _, _, err := s.derive(height, source)
	return effect, err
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

func (s *Snapshot) removeTip(b batch, effect *Effect) error {
	height := s.Tip().Height
	txids, err := s.BlockTxIDs(height)
	if err != nil {
		return err
	}
	var prefixes, scripts [][]byte
	for _, id := range txids {
		prefix := s.Key().Tx(id)
		prefixes = append(prefixes, prefix[:])
	}
	for i := range effect.Scripts {
		scripts = append(scripts, effect.Scripts[i][:])
	}
	if err := txidPostings.removeTip(s, b, prefixes); err != nil {
		return err
	}
	if err := scriptPostings.removeTip(s, b, scripts); err != nil {
		return err
	}
	for i := range effect.Created {
		b.deleteCoin(&effect.Created[i])
	}
	for i := range effect.Spent {
		b.putCoin(&effect.Spent[i])
	}
	b.delete(undoFamily, undoKey(height))
	b.delete(chainFamily, headerKey(height))
	b.delete(chainFamily, appendBodyKey(nil, s.blocks[height], sizesKind))
	for num := s.blocks[height]; num < s.Tip().Next; num += txidsPerRun {
		b.delete(chainFamily, appendBodyKey(nil, num, txidsKind))
	}
	return nil
}
