package fetch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/panics"
)

// ErrMisplaced means that a transaction is not where the index says that it is.
var ErrMisplaced = errors.New("a transaction's location is wrong")

// Txs are transactions by their txids.
type Txs = map[chain.TxID]*chain.Tx

// txSource is one way of getting transactions. It checks each with txAt, and leaves those that it cannot get to the
// next source. An error ends the search, but what comes with it counts.
type txSource func(context.Context, caller.Caller, []chain.TxLocation) (Txs, error)

// sources are in order of cost. The last one gets every transaction, or says why it cannot.
func (f *Fetcher) sources(who caller.Caller) []txSource {
	switch {
	case !who.Trusted: // what is saved would show whose transactions those are
		return []txSource{f.unlessHidden(f.localTxs), f.fromCachedBlocks, f.unlessHidden(f.fromPieces), f.fromWholeBlocks}
	case f.IsKeeping():
		return []txSource{
			f.fromWalletDB, f.saving(f.localTxs), f.saving(f.fromTxCache),
			f.saving(f.fromCachedBlocks), f.saving(f.fromPieces), f.fromWholeBlocks,
		}
	}
	return []txSource{f.localTxs, f.fromTxCache, f.saving(f.fromCachedBlocks), f.saving(f.fromPieces), f.fromWholeBlocks}
}

// Txs fetches transactions, also from stale blocks. It gives what it has got even if it fails.
func (f *Fetcher) Txs(ctx context.Context, who caller.Caller, locations []chain.TxLocation) (Txs, error) {
	txs := make(Txs, len(locations))
	missing := slices.Clone(locations)
	for _, source := range f.sources(who) {
		if len(missing) == 0 {
			break
		}
		found, err := source(ctx, who, missing)
		maps.Copy(txs, found)
		if err != nil {
			return txs, err
		}
		missing = slices.DeleteFunc(missing, func(at chain.TxLocation) bool { return txs[at.ID] != nil })
	}
	return txs, nil
}

// IsCheap reports whether a transaction, and so presumably others, can be had without its whole block.
func (f *Fetcher) IsCheap(ctx context.Context, who caller.Caller, at chain.TxLocation) bool {
	features := f.node.LastFeatures()
	if features.TxIndexSynced || (features.BlockPart && features.PruneHeight == 0) {
		return true
	}
	found, _ := f.unlessHidden(f.localTxs)(ctx, who, []chain.TxLocation{at}) // it fails only when ctx ends
	return len(found) > 0
}

// leastPerPart is how many transactions are worth a call, or a goroutine, of their own.
const leastPerPart = 16

// split cuts locations into at most n parts.
func split(locations []chain.TxLocation, n int) [][]chain.TxLocation {
	return slices.Collect(slices.Chunk(locations, max(leastPerPart, 1+len(locations)/n)))
}

// partSource is a txSource whose caller is settled.
type partSource func(context.Context, []chain.TxLocation) (Txs, error)

// inParallel fetches up to limit parts at once, until one fails.
func inParallel(ctx context.Context, parts [][]chain.TxLocation, limit int, fetch partSource) (Txs, error) {
	if len(parts) == 1 {
		return fetch(ctx, parts[0])
	}
	txs := Txs{}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, part := range parts {
		group.Go(func() (err error) {
			defer panics.Recover(&err)
			found, err := fetch(ctx, part)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(txs, found)
			return err
		})
	}
	err := group.Wait()
	return txs, err
}

// diskReaders is as many reads as a slow disk does at once.
const diskReaders = 8

// fromDisk reads transactions in parallel. read gives nil for one that it does not have.
func fromDisk(ctx context.Context, locations []chain.TxLocation, read func(chain.TxLocation) *chain.Tx) (Txs, error) {
	readPart := func(ctx context.Context, part []chain.TxLocation) (Txs, error) {
		txs := make(Txs, len(part))
		for _, at := range part {
			if err := ctx.Err(); err != nil {
				return txs, err
			}
			if tx := read(at); tx != nil {
				txs[at.ID] = tx
			}
		}
		return txs, nil
	}
	return inParallel(ctx, split(locations, diskReaders), diskReaders, readPart)
}
