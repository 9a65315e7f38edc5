package fetch

import (
	"context"
	"slices"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/node"
)

// fromPieces asks for the transactions alone, if the node offers a way. blockpart saves the cold reads of a txindex.
// Of the ways to use a txindex, a batch costs the node least.
// For a lone transaction REST costs it half of what RPC does.
func (f *Fetcher) fromPieces(ctx context.Context, who caller.Caller, locations []chain.TxLocation) (Txs, error) {
	features, err := f.node.QueuedFeatures(ctx, who)
	if err != nil {
		return nil, err
	}
	const atOnce = node.CallsPerClient
	switch {
	case features.BlockPart:
		oneByOne := slices.Collect(slices.Chunk(locations, 1))
		return inParallel(ctx, oneByOne, atOnce, f.queued(who, f.blockPart))
	case features.TxIndex && features.REST && len(locations) == 1:
		return f.queued(who, f.indexedTx)(ctx, locations)
	case features.TxIndex:
		// The node reads a batch on one thread, so several batches are done sooner.
		return inParallel(ctx, split(locations, atOnce), atOnce, f.queued(who, f.indexedTxs))
	}
	return nil, nil
}

func (f *Fetcher) queued(who caller.Caller, source partSource) partSource {
	return func(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
		locations = slices.Clone(locations) // the call may outlast its caller
		return node.Queued(ctx, f.node, who, func(ctx context.Context) (Txs, error) { return source(ctx, locations) })
	}
}

// blockPart takes one location.
func (f *Fetcher) blockPart(ctx context.Context, one []chain.TxLocation) (Txs, error) {
	raw, err := f.node.BlockPart(ctx, one[0])
	return addIfAt(Txs{}, one[0], raw), err
}

// indexedTx takes one location.
func (f *Fetcher) indexedTx(ctx context.Context, one []chain.TxLocation) (Txs, error) {
	raw, found, err := f.node.IndexedTx(ctx, one[0].ID)
	if err == nil && !found { // RPC says why
		return f.indexedTxs(ctx, one)
	}
	return addIfAt(Txs{}, one[0], raw), err
}

func (f *Fetcher) indexedTxs(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	txs := make(Txs, len(locations))
	err := f.node.IndexedTxs(ctx, locations, func(i int, raw []byte) { addIfAt(txs, locations[i], raw) })
	return txs, err
}

// addIfAt adds raw to txs if it is the transaction at a location.
func addIfAt(txs Txs, at chain.TxLocation, raw []byte) Txs {
	if tx := txAt(at, raw); tx != nil {
		txs[at.ID] = tx
	}
	return txs
}
