package query

import (
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/node"
)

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
func (v View) BlockAt(height chain.Height) (BlockRef, error) {
	if height < 0 || height > v.Tip().Height {
		return BlockRef{}, ErrBlockNotFound
	}
	hash, err := v.BlockHash(height)
	return BlockRef{Hash: hash, Height: height}, err
}

// FindBlock asks the node for a block that is not in the view's chain. Its memory then stays reserved.
func (v View) FindBlock(ctx context.Context, hash chain.BlockHash) (BlockRef, error) {
	height, err := v.BlockHeight(hash)
	if !errors.Is(err, ErrBlockNotFound) {
		return BlockRef{Hash: hash, Height: height}, err
	}
	v.meter.BeforeWait()
	n := v.service.node
	place, err := askNode(ctx, v, func(ctx context.Context) (*node.Place, error) { return n.Place(ctx, hash) })
	if err != nil {
		return BlockRef{}, err
	}
	if place == nil {
		return BlockRef{}, ErrBlockNotFound
	}
	if err := v.meter.Reserve(2 * chain.MaxBlockSize); err != nil {
		return BlockRef{}, err
	}
	stale := &staleBlock{medianTime: place.MedianTime}
	load := func(ctx context.Context) (any, error) {
		return nil, v.service.fetcher.NodesBlock(ctx, hash, &stale.Block)
	}
	_, err = node.InTurn(ctx, n, v.who, load)
	if node.FaultOf(err).Lasting() { // it has only the header, which is no fault of a node's
		return BlockRef{}, ErrBlockNotFound
	}
	return BlockRef{hash, place.Height, stale}, tellJob(ctx, err)
}

// HeaderOf is Header for any block.
func (v View) HeaderOf(b BlockRef) (chain.Header, error) {
	if b.stale != nil {
		return b.stale.Header, nil
	}
	return v.Header(b.Height)
}

// TxIDsOf is BlockTxIDs for any block.
func (v View) TxIDsOf(b BlockRef) (ids []chain.TxID, err error) {
	if b.stale == nil {
		return v.BlockTxIDs(b.Height)
	}
	for i := range b.stale.Txs {
		ids = append(ids, b.stale.Txs[i].ID)
	}
	return ids, nil
}

// RawBlock gives bytes that are shared, and must not be changed.
func (v View) RawBlock(ctx context.Context, b BlockRef) ([]byte, error) {
	if b.stale != nil {
		return b.stale.Raw, nil
	}
	block, err := v.wholeBlock(ctx, b.Hash)
	if err != nil {
		return nil, err
	}
	return block.Raw, nil
}
