package store

import (
	"errors"
	"slices"

	"electrod/internal/chain"
)

// Rollback removes the tip block, and returns the effect that it undid.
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
		next.recent.add(effect.Scripts...) // for earlier snapshots, should the filter be filled from a later one
		s.optionals().retract(b, next, parent)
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
	c.UndoFrom = min(c.UndoFrom, height)
	c.Reclaimed = min(c.Reclaimed, c.Tip.Next)
	c.noteRollback(c.Tip.Next)
	// Pages are never changed: their tiers just end sooner.
	_, folded := c.tiers.foldedRange()
	if folded > c.Tip.Next {
		tiers := c.editTiers()
		for shard := range tiers.shards {
			tiers.shards[shard].endAt(c.Tip.Next)
		}
	}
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

func (s *Snapshot) removeTip(b batch, effect *Effect) error {
	height := s.Tip().Height
	txids, err := s.BlockTxIDs(height)
	if err != nil {
		return err
	}
	first := s.blocks[height]
	for _, id := range txids {
		prefix := s.Key().Tx(id)
		b.delete(recentTxidsFamily, recentKey(prefix[:], first))
	}
	for _, id := range effect.Scripts {
		b.delete(recentFamily, recentKey(id[:], first))
	}
	for i := range effect.Created {
		b.deleteCoin(&effect.Created[i])
	}
	for i := range effect.Spent {
		b.putCoin(&effect.Spent[i])
	}
	b.delete(undoFamily, undoKey(height))
	b.delete(headersFamily, headerKey(height))
	for _, place := range s.blocks.runsOf(height) {
		b.delete(txsFamily, runKey(place.first))
	}
	return nil
}
