package daemon

import (
	"context"
	"fmt"
	"sync"

	"electrod/fetch"
	"electrod/fetch/txcache"
	"electrod/internal/shortid"
	"electrod/sync/keeper"
)

// openSaved opens what holds trusted wallets' transactions, until ctx ends. The index must be open, and the node known.
func (d *Daemon) openSaved(ctx context.Context, tasks *sync.WaitGroup) (err error) {
	d.walletDB, err = d.store.OpenWalletDB()
	if err != nil {
		return err
	}
	saved := fetch.Saved{Wallets: d.walletDB, ReadOnly: d.config().Index.TxCache == 0}
	d.nodes.Fetcher.UseSaved(saved)
	if d.server != nil {
		saved.Cache, err = d.openTxCache()
		if err != nil {
			return err
		}
		d.nodes.Fetcher.UseSaved(saved)
	}
	if saved.Cache != nil {
		tasks.Go(func() {
			<-ctx.Done()
			saved.Cache.Close()
		})
	}
	if !saved.ReadOnly {
		d.startKeeper(ctx, tasks)
	}
	return nil
}

// openTxCache follows index.tx_cache, unless the node prunes. The cache may then have the only copy of a transaction,
// so it is neither emptied nor deleted.
func (d *Daemon) openTxCache() (cache *txcache.Cache, err error) {
	c := d.config()
	switch {
	case d.nodes.Fetcher.IsKeeping():
		cache, err = txcache.OpenExisting(c.DataDir, d.log)
	case c.Index.TxCache > 0:
		cache, err = txcache.Open(c.DataDir, c.Index.TxCache, d.log)
	default:
		if err := txcache.Remove(c.DataDir); err != nil {
			return nil, fmt.Errorf("index.tx_cache is off, but %w; delete that file", err)
		}
	}
	if err != nil {
		d.log.Warn("running without the transaction cache until the next start", "reason", err)
	}
	return cache, nil
}

func (d *Daemon) startKeeper(ctx context.Context, tasks *sync.WaitGroup) {
	c := keeper.Config{Store: d.store, Wallets: d.walletDB, Node: d.nodes.Client, Fetcher: d.nodes.Fetcher}
	if d.server != nil {
		c.Subscribed = d.server.TrustedScripts
	}
	k := keeper.New(c)
	d.keeper.Store(k)
	tasks.Go(func() { k.Run(ctx, d.troubles, d.log) })
}

// noteSubscription takes a trusted wallet's script.
func (d *Daemon) noteSubscription(script shortid.ScriptID) {
	if k := d.keeper.Load(); k != nil {
		k.Watch(script)
	}
}

// saveWalletTxs returns once no block of the index is needed for them any more.
func (d *Daemon) saveWalletTxs(ctx context.Context) error {
	if k := d.keeper.Load(); k != nil {
		return k.CatchUp(ctx)
	}
	return nil
}
