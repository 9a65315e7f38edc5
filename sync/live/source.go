package live

import (
	"bytes"
	"context"
	"slices"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node"
	"electrod/store"
)

// BlockSource lets the store ask the node for old blocks and transactions during one call.
type BlockSource struct {
	Ctx     context.Context
	Fetcher Fetcher
}

// Block implements store.BlockSource.
func (s BlockSource) Block(hash chain.BlockHash) (*chain.Block, error) {
	block := new(chain.Block)
	return block, s.Fetcher.Block(s.Ctx, hash, block)
}

// Tx implements store.BlockSource.
func (s BlockSource) Tx(at chain.TxLocation) (*chain.Tx, error) {
	txs, err := s.Fetcher.Txs(s.Ctx, caller.Indexer, []chain.TxLocation{at})
	return txs[at.ID], err
}

// Spent implements store.SpentSource.
func (s BlockSource) Spent(block *chain.Block) (node.Spent, error) {
	return s.Fetcher.Spent(s.Ctx, block)
}

// runSize bounds the blocks that a reorgSource holds.
const runSize = 32 * size.MiB

// reorgSource is the BlockSource for one reorg, which asks for blocks from the top down. Without REST's spenttxouts,
// the node tells what a block spends only in a description several times the block's size. So a run of blocks is read
// ahead, and what they spend is found in them and in their parents' blocks, each read once, unless that costs more.
type reorgSource struct {
	BlockSource
	node   Node
	index  *store.Snapshot // from before the reorg
	fork   chain.Height
	height chain.Height // of the block that is being undone

	run   map[chain.BlockHash][]byte
	spent node.Spent // by the run; nil if the node is to be asked
}

func (s *reorgSource) Block(hash chain.BlockHash) (*chain.Block, error) {
	if s.run[hash] == nil {
		s.run, s.spent = nil, nil
		features, err := s.node.Features(s.Ctx)
		if err != nil {
			return nil, err
		}
		if features.SpentOutputs || features.PruneMode { // a pruned node lacks the parents
			return s.BlockSource.Block(hash)
		}
		if err := s.readAhead(); err != nil {
			return nil, err
		}
	}
	block := new(chain.Block)
	return block, block.Parse(s.run[hash])
}

func (s *reorgSource) Spent(block *chain.Block) (node.Spent, error) {
	if s.spent != nil {
		return s.spent, nil
	}
	return s.BlockSource.Spent(block)
}

// parents is the outputs that a run spends, while they are being found.
type parents struct {
	wanted map[chain.TxID][]chain.OutIndex
	found  node.Spent
}

// take finds what is wanted of a transaction.
func (p parents) take(tx *chain.Tx) {
	for _, index := range p.wanted[tx.ID] {
		out := tx.Outputs[index]
		out.Script = bytes.Clone(out.Script) // or it would keep the whole parent in memory
		p.found[chain.OutPoint{TxID: tx.ID, Index: index}] = out
	}
	delete(p.wanted, tx.ID)
}

// add takes the blocks of a run, from the last to the first.
func (p parents) add(block *chain.Block) {
	for _, tx := range slices.Backward(block.Txs) {
		p.take(&tx)
		for _, in := range tx.Inputs {
			p.wanted[in.TxID] = append(p.wanted[in.TxID], in.Index)
		}
	}
}

func (s *reorgSource) readAhead() error {
	run := map[chain.BlockHash][]byte{}
	p := parents{map[chain.TxID][]chain.OutIndex{}, node.Spent{}}
	var total size.Bytes
	spending := 0
	for height := s.height; height > s.fork && total < runSize; height-- {
		hash, err := s.index.BlockHash(height)
		if err != nil {
			return err
		}
		block, err := s.BlockSource.Block(hash)
		if err != nil {
			return err
		}
		run[hash] = block.Raw
		total += size.Bytes(len(block.Raw))
		p.add(block)
		if len(block.Txs) > 1 {
			spending++
		}
	}
	complete, err := s.fetchParents(p, node.VerboseBlockCost*spending)
	if err != nil {
		return err
	}
	s.run = run
	if complete {
		s.spent = p.found
	}
	return nil
}

// fetchParents finds what is still wanted, unless that lies in more than maxBlocks blocks.
func (s *reorgSource) fetchParents(p parents, maxBlocks int) (complete bool, err error) {
	byBlock := map[chain.BlockHash][]chain.TxLocation{}
	for id := range p.wanted {
		positions, err := s.index.FindTx(id)
		if err != nil || len(positions) == 0 { // the store will say what is wrong
			return false, err
		}
		at, err := s.index.Locate(positions[0])
		if err != nil {
			return false, err
		}
		byBlock[at.Block] = append(byBlock[at.Block], at)
		if len(byBlock) > maxBlocks {
			return false, nil
		}
	}
	for _, locations := range byBlock {
		txs, err := s.Fetcher.Txs(s.Ctx, caller.Indexer, locations)
		if err != nil {
			return false, err
		}
		for _, tx := range txs {
			p.take(tx)
		}
	}
	return true, nil
}
