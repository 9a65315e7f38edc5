package query

import (
	"context"
	"errors"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store"
)

// Header reads one header.
func (v View) Header(height chain.Height) (chain.Header, error) { return v.pinned.Chain.Header(height) }

// Headers reads up to count headers, stopping at the tip.
func (v View) Headers(from chain.Height, count int) ([]chain.Header, error) {
	return v.pinned.Chain.Headers(from, count)
}

// BlockHash identifies the block at a height.
func (v View) BlockHash(height chain.Height) (chain.BlockHash, error) {
	return v.pinned.Chain.BlockHash(height)
}

// BlockTxIDs lists a block's transactions in order.
func (v View) BlockTxIDs(height chain.Height) ([]chain.TxID, error) {
	return v.pinned.Chain.BlockTxIDs(height)
}

// Confirmations counts the blocks from a height to the tip.
func (v View) Confirmations(height chain.Height) int { return int(v.Tip().Height-height) + 1 }

// BlockHeight finds a block of the view's chain.
func (v View) BlockHeight(hash chain.BlockHash) (chain.Height, error) {
	height, err := v.pinned.Chain.BlockHeight(hash)
	if errors.Is(err, store.ErrNotFound) {
		return 0, ErrBlockNotFound
	}
	return height, err
}

// Block describes a block.
type Block struct {
	Header     chain.Header
	Height     chain.Height
	MedianTime int64 // of this block and the ten before it
	Size       chain.BlockSize
}

// Block describes a block. The index does not keep sizes, so the node may be asked for all of it.
func (b Blocks) Block(ctx context.Context, ref BlockRef) (Block, error) {
	if ref.stale != nil {
		return Block{ref.stale.Header, ref.Height, ref.stale.medianTime, ref.stale.Size()}, nil
	}
	const medianOf = 11
	height := ref.Height
	first := max(0, height-medianOf+1)
	headers, err := b.view.Headers(first, int(height-first)+1)
	if err != nil {
		return Block{}, err
	}
	times := make([]int64, len(headers))
	for i := range headers {
		times[i] = headers[i].UnixTime()
	}
	slices.Sort(times)
	block := Block{Header: headers[len(headers)-1], Height: height, MedianTime: times[len(times)/2]}
	block.Size, err = b.blockSize(ctx, block.Header.Hash())
	return block, err
}

func (b Blocks) blockSize(ctx context.Context, hash chain.BlockHash) (chain.BlockSize, error) {
	key := byTrust[chain.BlockHash]{hash, b.view.who.Trusted}
	if known, ok := b.view.service.blockSizes.Get(key); ok {
		return known, nil
	}
	block, err := b.wholeBlock(ctx, hash)
	if err != nil {
		return chain.BlockSize{}, err
	}
	measured := block.Size()
	b.view.service.blockSizes.Add(key, measured)
	return measured, nil
}

// wholeBlock's bytes are shared, and must not be changed.
func (b Blocks) wholeBlock(ctx context.Context, hash chain.BlockHash) (*chain.Block, error) {
	b.view.meter.BeforeWait()
	raw, err := b.view.service.fetcher.SharedBlock(ctx, b.view.who, hash)
	if err != nil {
		return nil, b.view.noteFailure(err)
	}
	parsedCost := size.Bytes(len(raw))
	if err := b.view.meter.Reserve(parsedCost); err != nil {
		return nil, err
	}
	defer b.view.meter.Release(parsedCost)
	block := new(chain.Block)
	return block, block.Parse(raw)
}
