// Package query answers what wallets ask, as Go values: balances, histories, coins, transactions, spenders, proofs,
// blocks and fees. It also broadcasts. Each protocol parses a request, asks one View, and formats the answer.
package query

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/shortid"
	"electrod/internal/silent"
	"electrod/internal/size"
	"electrod/node"
	"electrod/store"
	"electrod/sync/view"
)

// Config is what a Service works with.
type Config struct {
	Feed     *view.Feed
	Node     *node.Client
	Txs      *node.TxFetcher
	Progress *progress.Tracker
	Cache    size.Bytes // for merkle trees
	Log      *slog.Logger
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
	txs         *node.TxFetcher
	progress    *progress.Tracker
	live        atomic.Pointer[liveParts]
	onNodeFault func(*node.Error)
	onDamage    func(error)
	keeper      keeper

	trees        *lru.Cache[chain.BlockHash, chain.MerkleTree]
	growingTrees singleflight.Group
	chunkRoots   chunkRoots
	blockSizes   *lru.Cache[chain.BlockHash, chain.BlockSize]
	estimates    *lru.Cache[estimateKey, cached[FeeRate]]
	mempoolRows  *lru.Cache[chain.TxID, *silent.Row] // nil for a transaction that has none
	fundings     *lru.Cache[shortid.ScriptID, savedFunding]
	scanTurns    *semaphore.Weighted
	relayFees    atomic.Pointer[cached[RelayFees]]

	log        *slog.Logger
	logFailure rate.Sometimes
}

// liveParts exist only once the first sync is over.
type liveParts struct {
	follower  Follower
	mempoolDB *store.MempoolDB
}

// New makes a Service.
func New(c Config) *Service {
	const fullTreeSize = 256 * size.KiB
	s := &Service{
		feed:        c.Feed,
		node:        c.Node,
		txs:         c.Txs,
		progress:    c.Progress,
		onNodeFault: c.OnNodeFault,
		onDamage:    c.OnDamage,
		keeper:      keeper{scripts: map[shortid.ScriptID]struct{}{}, wake: make(chan struct{}, 1)},
		log:         c.Log,
		logFailure:  rate.Sometimes{Interval: time.Minute},
	}
	// New fails only for a size of 0.
	s.trees, _ = lru.New[chain.BlockHash, chain.MerkleTree](max(1, int(c.Cache/fullTreeSize)))
	s.blockSizes, _ = lru.New[chain.BlockHash, chain.BlockSize](1024)
	s.estimates, _ = lru.New[estimateKey, cached[FeeRate]](256)
	s.mempoolRows, _ = lru.New[chain.TxID, *silent.Row](mempoolRows)
	s.fundings, _ = lru.New[shortid.ScriptID, savedFunding](4096)
	s.scanTurns = semaphore.NewWeighted(int64(scanCores))
	return s
}

// Attach supplies what unconfirmed transactions need. It must precede the first view that is ready.
func (s *Service) Attach(follower Follower, mempoolDB *store.MempoolDB) {
	s.live.Store(&liveParts{follower, mempoolDB})
}

// Change is how a view differs from the one before.
type Change = view.Change

// OnChange has every later change passed to listener, which must be quick.
func (s *Service) OnChange(listener func(Change)) { s.feed.Listen(listener) }
