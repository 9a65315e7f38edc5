package node

import (
	"context"

	"electrod/internal/chain"
	"electrod/node/txcache"
)

// UseCache has transactions looked for in a cache on disk before the node is asked. See ForSubscriber.
func (f *TxFetcher) UseCache(cache *txcache.Cache) { f.cache.Store(cache) }

type subscriberKey struct{}

// ForSubscriber marks a request of a wallet that has subscribed to its scripts. Only what the node sends for such
// requests is put in the cache on disk, so an explorer's visitors do not push it out.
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
		cache := f.cache.Load()
		if cache != nil && len(txs) > 0 && ctx.Value(subscriberKey{}) != nil {
			cache.Put(locations, txs)
		}
		return txs, err
	}
}
