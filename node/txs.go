package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node/txcache"
)

// TxFetcher gets confirmed transactions for wallets, by the cheapest way that the node offers. Its calls to the node
// are made InTurn. It is safe for concurrent use.
type TxFetcher struct {
	client  *Client
	blocks  *blockCache
	cache   atomic.Pointer[txcache.Cache]
	fetches chan struct{} // holds a token for each pruned block on its way from peers
}

// NewTxFetcher makes a fetcher that keeps whole blocks in up to cacheSize of memory.
func NewTxFetcher(c *Client, cacheSize size.Bytes) *TxFetcher {
	return &TxFetcher{client: c, blocks: newBlockCache(cacheSize), fetches: make(chan struct{}, fetchesAtOnce)}
}

// ErrMisplaced means that a transaction is not where the index says that it is.
var ErrMisplaced = errors.New("a transaction's location is wrong")

// Txs are transactions by their txids.
type Txs = map[chain.TxID]*chain.Tx

// txSource is one way of getting transactions. It checks each with txAt, and leaves those that it cannot get to the
// next source. An error ends the search, but what comes with it counts.
type txSource func(context.Context, []chain.TxLocation) (Txs, error)

// sources are in order of cost. The last one gets every transaction, or says why it cannot.
func (f *TxFetcher) sources() []txSource {
	onDisk := []txSource{f.client.localTxs, f.fromCache}
	if f.client.LastFeatures().PruneMode { // the files will not last
		onDisk = []txSource{f.fromCache, f.kept(f.client.localTxs)}
	}
	return append(onDisk, f.kept(f.fromCachedBlocks), f.kept(f.fromPieces), f.fromWholeBlocks)
}

// Txs fetches transactions, also from stale blocks. It gives what it has got even if it fails.
func (f *TxFetcher) Txs(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	txs := make(Txs, len(locations))
	missing := slices.Clone(locations)
	for _, source := range f.sources() {
		if len(missing) == 0 {
			break
		}
		found, err := source(ctx, missing)
		maps.Copy(txs, found)
		if err != nil {
			return txs, err
		}
		missing = slices.DeleteFunc(missing, func(at chain.TxLocation) bool { return txs[at.ID] != nil })
	}
	return txs, nil
}

// IsCheap reports whether a transaction, and so presumably others, can be had without its whole block.
func (f *TxFetcher) IsCheap(ctx context.Context, at chain.TxLocation) bool {
	features := f.client.LastFeatures()
	if features.TxIndexSynced || (features.BlockPart && features.PruneHeight == 0) {
		return true
	}
	found, _ := f.client.localTxs(ctx, []chain.TxLocation{at}) // it fails only when ctx ends
	return len(found) > 0
}

// txAt is nil unless raw is the transaction at a location. Another size means the witness of another branch.
func txAt(at chain.TxLocation, raw []byte) *chain.Tx {
	if len(raw) != at.Size {
		return nil
	}
	tx, err := chain.ParseTx(raw)
	if err != nil || tx.ID != at.ID {
		return nil
	}
	return tx
}

// leastPerPart is how many transactions are worth a call, or a goroutine, of their own.
const leastPerPart = 16

// split cuts locations into at most n parts.
func split(locations []chain.TxLocation, n int) [][]chain.TxLocation {
	return slices.Collect(slices.Chunk(locations, max(leastPerPart, 1+len(locations)/n)))
}

// sideBySide fetches up to limit parts at once, until one fails.
func sideBySide(ctx context.Context, parts [][]chain.TxLocation, limit int, fetch txSource) (Txs, error) {
	if len(parts) == 1 {
		return fetch(ctx, parts[0])
	}
	txs := Txs{}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, part := range parts {
		group.Go(func() (err error) {
			defer recoverInto(&err)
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

// fromDisk reads transactions side by side. read gives nil for one that it does not have.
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
	return sideBySide(ctx, split(locations, diskReaders), diskReaders, readPart)
}
