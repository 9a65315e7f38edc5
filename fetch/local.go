package fetch

import (
	"context"
	"errors"
	"fmt"

	"electrod/internal/caller"
	"electrod/internal/chain"
)

// LocalBlocks reads blocks without asking the node. What it gives is checked as strictly as what the node sends, and
// the node is asked for the rest. It must be safe for concurrent use.
type LocalBlocks interface {
	// ReadBlock reads a block into dst's memory. It reports false if it does not have the block.
	ReadBlock(hash chain.BlockHash, dst []byte) ([]byte, bool)
	// ReadPart reads size bytes of a block, at an offset from the start of its header, into new memory.
	ReadPart(hash chain.BlockHash, offset, size int) ([]byte, bool)
	// Distrust says that what was read of a block has failed a check.
	Distrust(hash chain.BlockHash, cause error)
}

// UseLocalBlocks has blocks and transactions looked for there first.
func (f *Fetcher) UseLocalBlocks(local LocalBlocks) { f.local.Store(&local) }

// localBlock reports whether into now holds the block, and it has passed check.
func (f *Fetcher) localBlock(hash chain.BlockHash, into *chain.Block, check blockCheck) bool {
	local := f.local.Load()
	if local == nil {
		return false
	}
	raw, found := (*local).ReadBlock(hash, into.Raw[:0])
	if !found {
		return false
	}
	if err := check(into, raw, hash); err != nil {
		(*local).Distrust(hash, err)
		return false
	}
	return true
}

var errOtherTx = errors.New("another transaction than the index has there")

// localTxs reads transactions as byte ranges of their blocks.
func (f *Fetcher) localTxs(ctx context.Context, _ caller.Caller, locations []chain.TxLocation) (Txs, error) {
	local := f.local.Load()
	if local == nil {
		return nil, nil
	}
	return fromDisk(ctx, locations, func(at chain.TxLocation) *chain.Tx { return localTx(*local, at) })
}

func localTx(local LocalBlocks, at chain.TxLocation) *chain.Tx {
	raw, found := local.ReadPart(at.Block, at.Offset, at.Size)
	if !found {
		return nil
	}
	tx := txAt(at, raw)
	if tx == nil {
		local.Distrust(at.Block, fmt.Errorf("byte %d starts %w", at.Offset, errOtherTx))
	}
	return tx
}
