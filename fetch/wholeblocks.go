package fetch

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/node"
)

func (f *Fetcher) fromCachedBlocks(_ context.Context, who caller.Caller, locations []chain.TxLocation) (Txs, error) {
	txs := Txs{}
	for _, at := range locations {
		if tx := cutTx(f.blocks.get(blockKey{at.Block, who.Trusted}), at); tx != nil {
			txs[at.ID] = tx
		}
	}
	return txs, nil
}

// fromWholeBlocks fetches each block once.
func (f *Fetcher) fromWholeBlocks(ctx context.Context, who caller.Caller, locations []chain.TxLocation) (Txs, error) {
	byBlock := map[chain.BlockHash][]chain.TxLocation{}
	for _, at := range locations {
		byBlock[at.Block] = append(byBlock[at.Block], at)
	}
	atOnce := node.CallsPerClient
	if f.node.LastFeatures().PruneMode {
		atOnce = downloadsAtOnce
	}
	fromOne := func(ctx context.Context, its []chain.TxLocation) (Txs, error) { return f.fromOneBlock(ctx, who, its) }
	return inParallel(ctx, slices.Collect(maps.Values(byBlock)), atOnce, fromOne)
}

func (f *Fetcher) fromOneBlock(ctx context.Context, who caller.Caller, locations []chain.TxLocation) (Txs, error) {
	hash := locations[0].Block
	block, err := f.fromAnyNode(ctx, who, hash)
	if node.FaultOf(err) == node.Pruned {
		save := func(block []byte) {
			txs, _ := cutTxs(block, locations) // the caller meets the same error
			f.saveDownloaded(who, locations, txs)
		}
		block, err = f.downloadFor(ctx, who, hash, err, save)
		if err != nil {
			return nil, err
		}
		return cutTxs(block, locations)
	}
	if err != nil {
		return nil, err
	}
	txs, err := cutTxs(block, locations)
	f.save(who, locations, txs)
	return txs, err
}

// SharedBlock gets a block of the index's chain for a wallet. Its bytes must not be changed.
func (f *Fetcher) SharedBlock(ctx context.Context, who caller.Caller, hash chain.BlockHash) ([]byte, error) {
	if cached := f.blocks.get(blockKey{hash, who.Trusted}); cached != nil {
		return cached, nil
	}
	block, err := f.fromAnyNode(ctx, who, hash)
	if node.FaultOf(err) == node.Pruned {
		return f.downloadFor(ctx, who, hash, err, func([]byte) {})
	}
	return block, err
}

// fromAnyNode asks the node in use, and the others if that has pruned the block.
func (f *Fetcher) fromAnyNode(ctx context.Context, who caller.Caller, hash chain.BlockHash) ([]byte, error) {
	block, refusal := f.fromNode(ctx, who, f.node, hash)
	if node.FaultOf(refusal) != node.Pruned {
		return block, refusal
	}
	for _, spare := range f.node.Spares() {
		block, err := f.fromNode(ctx, who, spare, hash)
		if err == nil {
			return block, nil
		}
	}
	return nil, refusal
}

func (f *Fetcher) fromNode(
	ctx context.Context, who caller.Caller, n *node.Client, hash chain.BlockHash,
) ([]byte, error) {
	if f.isHidden(who, n, hash) {
		return nil, n.PrunedBlock(hash)
	}
	return node.Queued(ctx, n, who, func(ctx context.Context) ([]byte, error) {
		fetch := func(into *chain.Block) error { return f.fromFilesOrNode(ctx, n, hash, into, checkEveryByte) }
		return f.blocks.load(n.URL(), blockKey{hash, who.Trusted}, fetch)
	})
}

// cutTxs takes a block that has passed every check, so a failure is not its source's fault.
func cutTxs(block []byte, locations []chain.TxLocation) (Txs, error) {
	txs := Txs{}
	for _, at := range locations {
		tx := cutTx(block, at)
		if tx == nil {
			return txs, fmt.Errorf("%w: block %s has another transaction at byte %d", ErrMisplaced, at.Block, at.Offset)
		}
		txs[at.ID] = tx
	}
	return txs, nil
}

// cutTx copies a transaction out of its block. It is nil if it is not there.
func cutTx(block []byte, at chain.TxLocation) *chain.Tx {
	end := at.Offset + at.Size
	if end > len(block) {
		return nil
	}
	return txAt(at, bytes.Clone(block[at.Offset:end]))
}
