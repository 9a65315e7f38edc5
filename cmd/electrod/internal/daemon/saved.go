package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/nodes"
	"electrod/fetch"
	"electrod/fetch/txcache"
	"electrod/internal/shortid"
	"electrod/internal/status"
	"electrod/server"
	"electrod/store"
	"electrod/store/walletdb"
	"electrod/sync/keeper"
)

// savedTxs is what holds trusted wallets' transactions.
type savedTxs struct {
	config   *config.Config
	nodes    *nodes.Set
	troubles *status.Troubles
	log      *slog.Logger

	walletDB *walletdb.DB
	keeper   atomic.Pointer[keeper.Keeper] // nil until it is open, or if nothing is to be saved
}

func (s *savedTxs) close() {
	if s.walletDB != nil {
		s.walletDB.Close()
	}
}

// open lasts until ctx ends. The node must be known. wallets is nil unless they are served.
func (s *savedTxs) open(
	ctx context.Context, tasks *sync.WaitGroup, index *store.Store, wallets *server.Server,
) (err error) {
	s.walletDB, err = walletdb.Open(index)
	if err != nil {
		return err
	}
	saved := fetch.Saved{Wallets: s.walletDB, ReadOnly: s.config.Index.TxCache == 0}
	s.nodes.Fetcher.UseSaved(saved)
	if wallets != nil {
		saved.Cache, err = s.openTxCache()
		if err != nil {
			return err
		}
		s.nodes.Fetcher.UseSaved(saved)
	}
	if saved.Cache != nil {
		tasks.Go(func() {
			<-ctx.Done()
			saved.Cache.Close()
		})
	}
	if !saved.ReadOnly {
		s.startKeeper(ctx, tasks, index, wallets)
	}
	return nil
}

// openTxCache follows index.tx_cache, unless the node prunes. The cache may then have the only copy of a transaction,
// so it is neither emptied nor deleted.
func (s *savedTxs) openTxCache() (cache *txcache.Cache, err error) {
	c := s.config
	switch {
	case s.nodes.Fetcher.IsKeeping():
		cache, err = txcache.OpenExisting(c.DataDir, s.log)
	case c.Index.TxCache > 0:
		cache, err = txcache.Open(c.DataDir, c.Index.TxCache, s.log)
	default:
		if err := txcache.Remove(c.DataDir); err != nil {
			return nil, fmt.Errorf("index.tx_cache is off, but %w; delete that file", err)
		}
	}
	if err != nil {
		s.log.Warn("running without the transaction cache until the next start", "reason", err)
	}
	return cache, nil
}

func (s *savedTxs) startKeeper(ctx context.Context, tasks *sync.WaitGroup, index *store.Store, wallets *server.Server) {
	c := keeper.Config{Store: index, Wallets: s.walletDB, Node: s.nodes.Client, Fetcher: s.nodes.Fetcher}
	if wallets != nil {
		c.Subscribed = wallets.TrustedScripts
	}
	k := keeper.New(c)
	s.keeper.Store(k)
	tasks.Go(func() { k.Run(ctx, s.troubles, s.log) })
}

// noteSubscription takes a trusted wallet's script.
func (s *savedTxs) noteSubscription(script shortid.ScriptID) {
	if k := s.keeper.Load(); k != nil {
		k.Watch(script)
	}
}

// catchUp returns once no block of the index is needed for them any more.
func (s *savedTxs) catchUp(ctx context.Context) error {
	if k := s.keeper.Load(); k != nil {
		return k.CatchUp(ctx)
	}
	return nil
}
