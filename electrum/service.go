// Package electrum is the Electrum protocol, versions 1.4 to 1.6: its methods,
// their parameters and errors, status hashes and proofs. It turns messages into
// messages, and leaves sockets to its caller.
package electrum

import (
	"context"
	"encoding/json"
	"log/slog"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/node"
	"electrod/query"
	"electrod/sync/view"
)

// Backend is what the index does not hold. Its errors are the node package's.
type Backend interface {
	// ConfirmedTx fetches a transaction from its block.
	ConfirmedTx(context.Context, chain.TxLocation) (*chain.Tx, error)
	// ConfirmedTxs fetches several more cheaply than one by one, leaving out any that fail.
	ConfirmedTxs(context.Context, []chain.TxLocation) map[chain.TxID]*chain.Tx
	// UnconfirmedTx returns a transaction that is in the mempool or has just left it, or nil.
	UnconfirmedTx(chain.TxID) ([]byte, error)
	Describe(ctx context.Context, raw []byte) (map[string]json.RawMessage, error)
	// Broadcast and BroadcastPackage return once what was accepted is in the current view.
	Broadcast(context.Context, *chain.Tx) error
	BroadcastPackage(context.Context, []*chain.Tx) (json.RawMessage, error)
	EstimateFee(ctx context.Context, tip chain.BlockHash, target int, mode string) (node.FeeRate, error)
	RelayFees(context.Context) (node.RelayFees, error)
}

// Limits bound what one session can ask for.
type Limits struct {
	Batch         int
	Reply         size.Bytes
	Subscriptions int
}

// Config is what a Service works with.
type Config struct {
	Network  *chain.Network
	Version  string // of electrod
	Banner   string
	Feed     *view.Feed
	Backend  Backend
	Progress *progress.Tracker
	Limits   Limits
	Cache    size.Bytes // for merkle trees and status hashes
	Log      *slog.Logger
}

// Service is what all sessions share. It is safe for concurrent use.
type Service struct {
	Config
	trees       *lru.Cache[chain.BlockHash, chain.MerkleTree]
	statuses    *lru.Cache[shortid.ScriptID, statusPrefix]
	checkpoints checkpointCache
	logFailure  rate.Sometimes
}

// NewService makes a Service.
func NewService(c Config) *Service {
	const treeSize, statusSize = 256 * size.KiB, 300 // for a full block; for a script
	s := &Service{Config: c, logFailure: rate.Sometimes{Interval: failureLogInterval}}
	s.trees, _ = lru.New[chain.BlockHash, chain.MerkleTree](max(1, int(c.Cache*3/4/treeSize))) // fails only for size 0
	s.statuses, _ = lru.New[shortid.ScriptID, statusPrefix](max(1, int(c.Cache/4/statusSize)))
	return s
}

// OnChange has every later change passed to listener, which must be quick.
func (s *Service) OnChange(listener func(query.Change)) { s.Feed.Listen(listener) }
