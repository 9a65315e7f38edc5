// Package fetch is where the bytes of blocks and confirmed transactions come from. It owns the order of the sources,
// the checks on what they give, what is saved on disk, what pruning has taken, and who may have what.
package fetch

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node"
)

// Config is what a Fetcher works with.
type Config struct {
	Node   *node.Client
	Memory size.Bytes // for whole blocks
	// Downloader, if set, gets the blocks that no node has any longer.
	Downloader Downloader
	// ForStrangers has those downloaded for everyone, and not only for the index and for trusted clients.
	ForStrangers bool
	// HeightOf finds a block of the index. It is needed beside a node that has pruned.
	HeightOf func(chain.BlockHash) (chain.Height, error)
	Log      *slog.Logger
}

// Fetcher is safe for concurrent use. Its methods that take a caller wait for their turn at the node.
type Fetcher struct {
	node         *node.Client
	downloader   Downloader
	forStrangers bool
	heightOf     func(chain.BlockHash) (chain.Height, error)

	local  atomic.Pointer[LocalBlocks]
	saved  atomic.Pointer[Saved]
	blocks *blockCache
	source atomic.Uint32

	downloads chan struct{}   // holds a token for each pruned block on its way for a wallet
	life      context.Context // of downloads that outlast their callers
	endLife   context.CancelFunc

	log                    *slog.Logger
	logFailure, logRefusal rate.Sometimes
}

// New makes a Fetcher that has only the nodes and the Downloader as its sources.
func New(c Config) *Fetcher {
	f := &Fetcher{
		node:         c.Node,
		downloader:   c.Downloader,
		forStrangers: c.ForStrangers,
		heightOf:     c.HeightOf,
		blocks:       newBlockCache(c.Memory),
		downloads:    make(chan struct{}, downloadsAtOnce),
		log:          cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
		logFailure:   rate.Sometimes{Interval: time.Hour},
		logRefusal:   rate.Sometimes{Interval: time.Hour},
	}
	f.life, f.endLife = context.WithCancel(context.Background())
	f.saved.Store(new(Saved))
	return f
}

// Close ends the downloads that wallets have given up on.
func (f *Fetcher) Close() { f.endLife() }
