package node

import (
	"context"

	"electrod/internal/chain"
	"electrod/node/txcache"
)

// UseCache has transactions looked for in a cache on disk before the node is asked. See ForSubscriber.
func (f *TxFetcher) UseCache(cache *txcache.Cache) { f.cache.Store(cache) }

type subscriberKey struct{}

// ForSubscriber marks a request of a wallet that has subscribed to its scripts. What the node sends for such
// requests is put in the cache on disk, and what it sends for an explorer's visitors is not.
func ForSubscriber(ctx context.Context) context.Context {
	return context.WithValue(ctx, subscriberKey{}, true)
}

func (f *TxFetcher) fromCache(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	cache := f.cache.Load()
	if cache == nil {
		return nil, nil
	}
	return fromDisk(ctx, locations, func(at chain.TxLocation) *chain.Tx { return txAt(at, cache.Get(at)) })
}

// kept has a subscriber's transactions from a source put in the cache.
func (f *TxFetcher) kept(source txSource) txSource {
	return func(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
		txs, err := source(ctx, locations)
		if f.isWorthKeeping(ctx) {
			f.keep(locations, txs)
		}
		return txs, err
	}
}

// isWorthKeeping also holds for a trusted client of a pruning node, whose transactions may not be to be had again.
func (f *TxFetcher) isWorthKeeping(ctx context.Context) bool {
	return ctx.Value(subscriberKey{}) != nil || (f.client.LastFeatures().PruneMode && !callerOf(ctx).stranger)
}

func (f *TxFetcher) keep(locations []chain.TxLocation, txs Txs) {
	cache := f.cache.Load()
	if cache != nil && len(txs) > 0 {
		cache.Put(locations, txs)
	}
}
