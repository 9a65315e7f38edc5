package fetch

import (
	"context"

	"electrod/fetch/txcache"
	"electrod/internal/caller"
	"electrod/internal/chain"
)

// WalletDB holds transactions that may not be to be had again. It evicts none, and is safe for concurrent use.
type WalletDB interface {
	// Exists reports whether anything has ever been put there.
	Exists() bool
	// Tx gives the bytes that were put for a location, or nil.
	Tx(chain.TxLocation) ([]byte, error)
	// PutTxs keeps those of the transactions that are at the locations.
	PutTxs([]chain.TxLocation, Txs) error
}

// Saved is where trusted wallets' transactions are on disk. Nobody else's are put there, and nobody else reads them.
type Saved struct {
	// Cache, if set, spares a node that has every block. Beside one that prunes it is only read, so it evicts nothing.
	Cache *txcache.Cache
	// Wallets, if set, takes the cache's place beside a node that prunes.
	Wallets WalletDB
	// ReadOnly has nothing new put in either.
	ReadOnly bool
}

// UseSaved has transactions saved and looked for there.
func (f *Fetcher) UseSaved(s Saved) { f.saved.Store(&s) }

// IsKeeping reports whether wallets' transactions go to the WalletDB. Once they have, that stays so, whichever node
// is in use.
func (f *Fetcher) IsKeeping() bool {
	wallets := f.saved.Load().Wallets
	return wallets != nil && (wallets.Exists() || f.node.LastFeatures().PruneMode)
}

func (f *Fetcher) fromTxCache(ctx context.Context, _ caller.Caller, locations []chain.TxLocation) (Txs, error) {
	cache := f.saved.Load().Cache
	if cache == nil {
		return nil, nil
	}
	return fromDisk(ctx, locations, func(at chain.TxLocation) *chain.Tx { return txAt(at, cache.Get(at)) })
}

func (f *Fetcher) fromWalletDB(ctx context.Context, _ caller.Caller, locations []chain.TxLocation) (Txs, error) {
	wallets := f.saved.Load().Wallets
	return fromDisk(ctx, locations, func(at chain.TxLocation) *chain.Tx {
		raw, err := wallets.Tx(at)
		f.noteFailure(err)
		return txAt(at, raw)
	})
}

// saving has what a source gives saved, if the caller's transactions are.
func (f *Fetcher) saving(source txSource) txSource {
	return func(ctx context.Context, who caller.Caller, locations []chain.TxLocation) (Txs, error) {
		txs, err := source(ctx, who, locations)
		f.save(who, locations, txs)
		return txs, err
	}
}

func (f *Fetcher) save(who caller.Caller, locations []chain.TxLocation, txs Txs) {
	saved := f.saved.Load()
	switch {
	case !who.Trusted || saved.ReadOnly || len(txs) == 0:
	case f.IsKeeping():
		if who.Purpose >= caller.Polling {
			f.noteFailure(saved.Wallets.PutTxs(locations, txs))
		}
	case who.Purpose == caller.Subscribed && saved.Cache != nil:
		saved.Cache.Put(locations, txs)
	}
}

// saveDownloaded also saves for a trusted client that only browses, since each download tells a peer something.
func (f *Fetcher) saveDownloaded(who caller.Caller, locations []chain.TxLocation, txs Txs) {
	if who.Purpose == caller.Browsing {
		who.Purpose = caller.Polling
	}
	f.save(who, locations, txs)
}

// noteFailure only logs, since the wallet that is asking can be served without the WalletDB.
func (f *Fetcher) noteFailure(err error) {
	if err != nil {
		f.logFailure.Do(func() { f.log.Warn("the wallets' saved transactions cannot be used", "reason", err) })
	}
}
