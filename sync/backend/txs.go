package backend

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
)

const (
	// callsPerWallet leaves one for the others.
	callsPerWallet = callsAtOnce - 1
	// leastPerCall is how many transactions are worth a call of their own.
	leastPerCall = 16
)

type txsByID = map[chain.TxID]*chain.Tx

// ConfirmedTx implements electrum.Backend.
func (b *Backend) ConfirmedTx(ctx context.Context, loc chain.TxLocation) (*chain.Tx, error) {
	return ask(ctx, b, func(ctx context.Context) (*chain.Tx, error) { return b.txs.Tx(ctx, loc) })
}

// ConfirmedTxs implements electrum.Backend. Whoever lacks a transaction asks for it alone, and gets the error.
func (b *Backend) ConfirmedTxs(ctx context.Context, locs []chain.TxLocation) map[chain.TxID]*chain.Tx {
	// The node reads a batch on one thread, so several batches are done sooner.
	txs, parts := txsByID{}, slices.Chunk(locs, max(leastPerCall, 1+len(locs)/callsPerWallet))
	if err := gather(ctx, txs, parts, func(ctx context.Context, part []chain.TxLocation) (txsByID, error) {
		return ask(ctx, b, func(ctx context.Context) (txsByID, error) { return b.txs.FromIndex(ctx, part) })
	}); err != nil {
		return txs
	}
	// The rest go block by block, so that each block is fetched once.
	byBlock := map[chain.BlockHash][]chain.TxLocation{}
	for _, loc := range locs {
		if txs[loc.ID] == nil {
			byBlock[loc.Block] = append(byBlock[loc.Block], loc)
		}
	}
	_ = gather(ctx, txs, maps.Values(byBlock), b.oneByOne)
	return txs
}

func (b *Backend) oneByOne(ctx context.Context, locs []chain.TxLocation) (txsByID, error) {
	txs := txsByID{}
	for _, loc := range locs {
		tx, err := b.ConfirmedTx(ctx, loc)
		if err != nil {
			return txs, err
		}
		txs[loc.ID] = tx
	}
	return txs, nil
}

// gather fetches parts side by side into txs, until one fails.
func gather(ctx context.Context, txs txsByID, parts iter.Seq[[]chain.TxLocation], fetch func(context.Context, []chain.TxLocation) (txsByID, error)) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsPerWallet)
	for part := range parts {
		group.Go(func() error {
			found, err := fetch(ctx, part)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(txs, found)
			return err
		})
	}
	return group.Wait()
}
