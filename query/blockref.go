package query

import (
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/node"
)

// Blocks answers about whole blocks, also of other branches, and gives merkle proofs.
type Blocks struct{ view View }

// Blocks gives that part of the view.
func (v View) Blocks() Blocks { return Blocks{v} }

// BlockRef is a block of the view's chain, or one of another branch that the node has.
type BlockRef struct {
	Hash   chain.BlockHash
	Height chain.Height
	stale  *staleBlock
}

type staleBlock struct {
	chain.Block
	medianTime int64
}

// InChain reports whether the block is in the view's chain.
func (b BlockRef) InChain() bool { return b.stale == nil }

// BlockAt refers to a block of the view's chain.
func (b Blocks) BlockAt(height chain.Height) (BlockRef, error) {
	if height < 0 || height > b.view.Tip().Height {
		return BlockRef{}, ErrBlockNotFound
	}
	hash, err := b.view.BlockHash(height)
	return BlockRef{Hash: hash, Height: height}, err
}

// FindBlock asks the node for a block that is not in the view's chain. Its memory then stays reserved.
func (b Blocks) FindBlock(ctx context.Context, hash chain.BlockHash) (BlockRef, error) {
	height, err := b.view.BlockHeight(hash)
	if !errors.Is(err, ErrBlockNotFound) {
		return BlockRef{Hash: hash, Height: height}, err
	}
	b.view.meter.BeforeWait()
	n := b.view.service.node
	place, err := askNode(ctx, b.view, func(ctx context.Context) (*node.Place, error) { return n.Place(ctx, hash) })
	if err != nil {
		return BlockRef{}, err
	}
	if place == nil {
		return BlockRef{}, ErrBlockNotFound
	}
	if err := b.view.meter.Reserve(2 * chain.MaxBlockSize); err != nil {
		return BlockRef{}, err
	}
	stale := &staleBlock{medianTime: place.MedianTime}
	load := func(ctx context.Context) (any, error) {
		return nil, b.view.service.fetcher.NodesBlock(ctx, hash, &stale.Block)
	}
	_, err = node.Queued(ctx, n, b.view.who, load)
	if node.FaultOf(err).Lasting() { // it has only the header, which is no fault of a node's
		return BlockRef{}, ErrBlockNotFound
	}
	return BlockRef{hash, place.Height, stale}, b.view.job.failOnTimeout(err)
}

// HeaderOf is Header for any block.
func (b Blocks) HeaderOf(ref BlockRef) (chain.Header, error) {
	if ref.stale != nil {
		return ref.stale.Header, nil
	}
	return b.view.Header(ref.Height)
}

// TxIDsOf is BlockTxIDs for any block.
func (b Blocks) TxIDsOf(ref BlockRef) (ids []chain.TxID, err error) {
	if ref.stale == nil {
		return b.view.BlockTxIDs(ref.Height)
	}
	for i := range ref.stale.Txs {
		ids = append(ids, ref.stale.Txs[i].ID)
	}
	return ids, nil
}

// RawBlock gives bytes that are shared, and must not be changed.
func (b Blocks) RawBlock(ctx context.Context, ref BlockRef) ([]byte, error) {
	if ref.stale != nil {
		return ref.stale.Raw, nil
	}
	block, err := b.wholeBlock(ctx, ref.Hash)
	if err != nil {
		return nil, err
	}
	return block.Raw, nil
}
