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

// SpentSource is a BlockSource that can also tell what a whole block spends, which saves asking for each parent.
type SpentSource interface {
	BlockSource
	// Spent may leave out any of the outputs, or hold others too.
	Spent(*chain.Block) (map[chain.OutPoint]chain.Output, error)
}

// derive works out a block's effect and history entries from the block and the outputs that it spends.
func (s *Snapshot) derive(height chain.Height, source BlockSource) (*Effect, blockPostings, *chain.Block, error) {
	hash, err := s.BlockHash(height)
	if err != nil {
		return nil, nil, nil, err
	}
	block, err := source.Block(hash)
	if err != nil {
		return nil, nil, nil, err
	}
	past := pastCoins{index: s, height: height, source: source}
	if source, ok := source.(SpentSource); ok {
		past.told, err = source.Spent(block)
		if err != nil {
			return nil, nil, nil, err
		}
	}
	effect, history, err := evaluate(block, s.blocks[height], s.Key(), past.find)
	// No txid covers what the source has told, so it counts only if the histories agree.
	if err == nil && len(past.told) > 0 && s.checkHistories(height, history) != nil {
		past.told = nil
		effect, history, err = evaluate(block, s.blocks[height], s.Key(), past.find)
	}
	return effect, history, block, err
}

// pastCoins rebuilds coins as they were before the block at a height.
type pastCoins struct {
	index  *Snapshot
	height chain.Height
	source BlockSource
	told   map[chain.OutPoint]chain.Output
}

// find takes a coinbase that repeats an earlier one to have replaced it unspent, as both of mainnet's did.
func (p *pastCoins) find(out chain.OutPoint, id shortid.CoinID) (*Coin, error) {
	positions, err := p.index.FindTx(out.TxID)
	positions = slices.DeleteFunc(positions, func(tx TxPosition) bool { return tx.Height >= p.height })
	if len(positions) == 0 || err != nil {
		return nil, err
	}
	parent := positions[len(positions)-1]
	output, err := p.output(out, parent)
	if output == nil || err != nil {
		return nil, err
	}
	script := p.index.Key().Script(chain.HashScript(output.Script))
	return &Coin{id, script, parent.Num, out.Index, output.Value}, nil
}

func (p *pastCoins) output(out chain.OutPoint, parent TxPosition) (*chain.Output, error) {
	if output, ok := p.told[out]; ok {
		return &output, nil
	}
	location, err := p.index.Locate(parent)
	if err != nil {
		return nil, err
	}
	tx, err := p.source.Tx(location)
	if err != nil || int(out.Index) >= len(tx.Outputs) {
		return nil, err
	}
	return &tx.Outputs[out.Index], nil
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
	if err := s.checkHistories(height, history); err != nil {
		return err
	}
	return s.checkCoinsOf(height, effect)
}

func (s *Snapshot) checkHistories(height chain.Height, history blockPostings) error {
	for id, want := range history {
		got, err := s.entriesIn(id, height)
		if err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return damaged("a history has the wrong entries for block %d", height)
		}
	}
	return nil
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
