// Package query answers what wallets ask, as Go values: balances, histories, coins, transactions, spenders, proofs,
// blocks and fees. It also broadcasts. Each protocol parses a request, asks one View, and formats the answer.
package query

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"electrod/fetch"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/node"
	"electrod/store/mempooldb"
	"electrod/sync/view"
)

// Config is what a Service works with.
type Config struct {
	Feed     *view.Feed
	Node     *node.Client
	Fetcher  *fetch.Fetcher
	Progress *progress.Tracker
	Cache    size.Bytes // for merkle trees, and for answers that cost calls to the node
	Relay    RelayPolicy
	Log      *slog.Logger

	// Staleness, if set, says why answers would not be current, or gives nil. It is called for each view.
	Staleness func() *Stale
	// OnSubscribe, if set, hears of each script that a trusted client subscribes to. It must be quick.
	OnSubscribe func(shortid.ScriptID)
	// OnNodeFault, if set, hears of each Lasting fault that a request meets. It must be quick and safe for concurrent use.
	OnNodeFault func(*node.Error)
	// OnDamage, if set, likewise hears of damage to the index or to the mempool's database.
	OnDamage func(error)
}

// Follower is whatever keeps the views current.
type Follower interface {
	// WaitVisible returns once transactions that the node has accepted are in the current view, or ctx ends.
	WaitVisible(ctx context.Context, ids ...chain.TxID)
}

// Service is what all requests share. It is safe for concurrent use.
type Service struct {
	feed        *view.Feed
	node        *node.Client
	fetcher     *fetch.Fetcher
	relay       RelayPolicy
	progress    *progress.Tracker
	live        atomic.Pointer[liveParts]
	onNodeFault func(*node.Error)
	onDamage    func(error)
	onSubscribe func(shortid.ScriptID)
	staleness   func() *Stale

	trees        *lru.Cache[chain.BlockHash, chain.MerkleTree]
	growingTrees singleflight.Group
	chunkRoots   chunkRoots
	blockSizes   *lru.Cache[byTrust[chain.BlockHash], chain.BlockSize]
	estimates    *lru.Cache[estimateKey, cached[FeeRate]]
	fundings     *lru.Cache[byTrust[shortid.ScriptID], savedFunding]
	relayFees    atomic.Pointer[cached[RelayFees]]

	log        *slog.Logger
	logFailure rate.Sometimes
}

// byTrust is the key of an answer that was worked out from raw transactions. Were it shared, a stranger could tell
// beside a pruned node what trusted clients have asked about.
type byTrust[K comparable] struct {
	key     K
	trusted bool
}

// liveParts exist only once the first sync is over.
type liveParts struct {
	follower  Follower
	mempoolDB *mempooldb.DB
}

// New makes a Service.
func New(c Config) *Service {
	s := &Service{
		feed:        c.Feed,
		node:        c.Node,
		fetcher:     c.Fetcher,
		relay:       c.Relay,
		progress:    c.Progress,
		onNodeFault: c.OnNodeFault,
		onDamage:    c.OnDamage,
		onSubscribe: c.OnSubscribe,
		staleness:   c.Staleness,
		log:         c.Log,
		logFailure:  rate.Sometimes{Interval: time.Minute},
	}
	const fullTreeSize, fundingSize, smallEntrySize = 256 * size.KiB, 300, 150
	s.trees = newCache[chain.BlockHash, chain.MerkleTree](c.Cache*7/8, fullTreeSize)
	s.fundings = newCache[byTrust[shortid.ScriptID], savedFunding](c.Cache*3/32, fundingSize)
	s.blockSizes = newCache[byTrust[chain.BlockHash], chain.BlockSize](c.Cache/64, smallEntrySize)
	s.estimates = newCache[estimateKey, cached[FeeRate]](c.Cache/64, smallEntrySize)
	return s
}

func newCache[K comparable, V any](memory, entrySize size.Bytes) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](max(1, int(memory/entrySize))) // it fails only for a size of 0
	return cache
}

// Attach supplies what unconfirmed transactions need. It must precede the first view that is ready.
func (s *Service) Attach(follower Follower, mempoolDB *mempooldb.DB) {
	s.live.Store(&liveParts{follower, mempoolDB})
}

// Change is how a view differs from the one before.
type Change = view.Change

// OnChange has every later change passed to listener, which must be quick.
func (s *Service) OnChange(listener func(Change)) { s.feed.Listen(listener) }
