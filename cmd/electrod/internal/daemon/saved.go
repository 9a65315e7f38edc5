package daemon

import (
	"context"
	"fmt"
	"sync"
	"time"

	"electrod/fetch"
	"electrod/fetch/txcache"
	"electrod/internal/shortid"
	"electrod/internal/wait"
	"electrod/sync/keeper"
)

const aboutSaving subject = "wallets' transactions"

// openSaved opens what holds trusted wallets' transactions, until ctx ends. The index must be open, and the node known.
func (d *Daemon) openSaved(ctx context.Context, tasks *sync.WaitGroup) (err error) {
	d.walletDB, err = d.store.OpenWalletDB()
	if err != nil {
		return err
	}
	saved := fetch.Saved{Wallets: d.walletDB, ReadOnly: d.config.Index.TxCache == 0}
	d.fetcher.UseSaved(saved)
	if d.server != nil {
		saved.Cache, err = d.openTxCache()
		if err != nil {
			return err
		}
		d.fetcher.UseSaved(saved)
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
	c := d.config
	switch {
	case d.fetcher.IsKeeping():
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
	c := keeper.Config{Store: d.store, Wallets: d.walletDB, Node: d.node, Fetcher: d.fetcher}
	if d.server != nil {
		c.Subscribed = d.server.TrustedScripts
	}
	k := keeper.New(c)
	d.keeper.Store(k)
	tasks.Go(func() {
		const lookEvery, retryEvery = 250 * time.Millisecond, 5 * time.Second
		for pause := lookEvery; wait.Sleep(ctx, pause) == nil; {
			pause = lookEvery
			err := k.CatchUp(ctx)
			switch {
			case err == nil:
				d.troubles.Report(aboutSaving.fine("they are saved"))
			case ctx.Err() == nil && !isPassing(err):
				d.troubles.Report(aboutSaving.warn("wallets' transactions cannot be saved from pruning: %v", err))
				pause = retryEvery
			}
		}
		if err := k.SaveScripts(); err != nil {
			d.log.Warn("the scripts that wallets last subscribed to were not saved", "reason", err)
		}
	})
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
