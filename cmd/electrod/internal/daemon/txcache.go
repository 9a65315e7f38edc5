package daemon

import (
	"context"
	"fmt"
	"sync"

	"electrod/node/txcache"
)

// openTxCache keeps the cache of wallets' transactions open until ctx ends, or deletes it if it is off.
func (d *Daemon) openTxCache(ctx context.Context, tasks *sync.WaitGroup) error {
	c := d.config
	if c.Index.TxCache == 0 {
		if err := txcache.Remove(c.DataDir); err != nil {
			return fmt.Errorf("index.tx_cache is off, but %w; delete that file", err)
		}
		return nil
	}
	cache, err := txcache.Open(c.DataDir, c.Index.TxCache, d.log)
	if err != nil {
		d.log.Warn("running without the transaction cache until the next start", "reason", err)
		return nil
	}
	d.txs.UseCache(cache)
	tasks.Go(func() {
		<-ctx.Done()
		cache.Close()
	})
	return nil
}
