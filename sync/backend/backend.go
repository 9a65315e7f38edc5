// Package backend answers what wallets ask that the index does not hold, from
// the node, without letting them crowd it.
package backend

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
	"electrod/sync/live"
)

const (
	// callsAtOnce is as many threads as Core 28 gives to RPC.
	callsAtOnce = 4
	// patience is under the ten seconds after which wallets give up on a server.
	patience = 8 * time.Second
	feesLast = 10 * time.Second
)

// Backend implements electrum.Backend. It is safe for concurrent use.
type Backend struct {
	node  *node.Client
	txs   *node.TxFetcher
	calls *semaphore.Weighted
	live  atomic.Pointer[liveParts]

	estimates *lru.Cache[estimateKey, cached[node.FeeRate]]
	sizes     *lru.Cache[chain.BlockHash, chain.BlockSize]
	relayMu   sync.Mutex
	relay     cached[node.RelayFees]
}

type liveParts struct {
	follower *live.Follower
	scratch  *store.MempoolDB
}

type estimateKey struct {
	tip    chain.BlockHash
	target int
	mode   string
}

type cached[T any] struct {
	value T
	at    time.Time
}

// New makes a Backend.
func New(client *node.Client, txs *node.TxFetcher) *Backend {
	estimates, _ := lru.New[estimateKey, cached[node.FeeRate]](256) // fails only for size 0
	sizes, _ := lru.New[chain.BlockHash, chain.BlockSize](1024)
	return &Backend{sizes: sizes, node: client, txs: txs, calls: semaphore.NewWeighted(callsAtOnce), estimates: estimates}
}

// Attach supplies what the mempool's methods need. It must precede the first view that is ready.
func (b *Backend) Attach(follower *live.Follower, scratch *store.MempoolDB) {
	b.live.Store(&liveParts{follower, scratch})
}

// ask makes a call in its turn. A full work queue refuses a call before running it, so trying again is safe.
func ask[T any](ctx context.Context, b *Backend, call func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := b.calls.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer b.calls.Release(1)
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		if result, err = call(ctx); node.FaultOf(err) != node.Busy || wait.Sleep(ctx, pause) != nil {
			return result, err
		}
	}
}

// UnconfirmedTx implements electrum.Backend.
func (b *Backend) UnconfirmedTx(id chain.TxID) ([]byte, error) { return b.live.Load().scratch.Get(id) }

// Describe implements electrum.Backend.
func (b *Backend) Describe(ctx context.Context, raw []byte) (map[string]json.RawMessage, error) {
	return ask(ctx, b, func(ctx context.Context) (map[string]json.RawMessage, error) { return b.node.Describe(ctx, raw) })
}

// Broadcast implements electrum.Backend.
func (b *Backend) Broadcast(ctx context.Context, tx *chain.Tx) error {
	_, err := ask(ctx, b, func(ctx context.Context) (any, error) { return nil, b.node.Broadcast(ctx, tx.Raw) })
	if err == nil {
		b.admit(ctx, tx.ID)
	}
	return err
}

// BroadcastPackage implements electrum.Backend.
func (b *Backend) BroadcastPackage(ctx context.Context, txs []*chain.Tx) (json.RawMessage, error) {
	raws, ids := make([][]byte, len(txs)), make([]chain.TxID, len(txs))
	for i, tx := range txs {
		raws[i], ids[i] = tx.Raw, tx.ID
	}
	verdict, err := ask(ctx, b, func(ctx context.Context) (json.RawMessage, error) { return b.node.BroadcastPackage(ctx, raws) })
	if err == nil {
		b.admit(ctx, ids...)
	}
	return verdict, err
}

// admit gives up in the end: the node has the transaction, and the wallet must be told so.
func (b *Backend) admit(ctx context.Context, ids ...chain.TxID) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	b.live.Load().follower.WaitVisible(ctx, ids...)
}

// BlockHeight implements esplora.Blocks.
func (b *Backend) BlockHeight(ctx context.Context, hash chain.BlockHash) (chain.Height, error) {
	return ask(ctx, b, func(ctx context.Context) (chain.Height, error) { return b.node.BlockHeight(ctx, hash) })
}

// BlockSize implements esplora.Blocks.
func (b *Backend) BlockSize(ctx context.Context, hash chain.BlockHash) (chain.BlockSize, error) {
	if size, ok := b.sizes.Get(hash); ok {
		return size, nil
	}
	return ask(ctx, b, func(ctx context.Context) (chain.BlockSize, error) {
		var block chain.Block
		err := b.node.Block(ctx, hash, &block)
		if err == nil {
			b.sizes.Add(hash, block.Size())
		}
		return block.Size(), err
	})
}

// EstimateFee implements electrum.Backend.
func (b *Backend) EstimateFee(ctx context.Context, tip chain.BlockHash, target int, mode string) (node.FeeRate, error) {
	key := estimateKey{tip, target, mode}
	if known, ok := b.estimates.Get(key); ok && time.Since(known.at) < feesLast {
		return known.value, nil
	}
	rate, err := ask(ctx, b, func(ctx context.Context) (node.FeeRate, error) { return b.node.EstimateFee(ctx, target, mode) })
	if err == nil {
		b.estimates.Add(key, cached[node.FeeRate]{rate, time.Now()})
	}
	return rate, err
}

// RelayFees implements electrum.Backend. While the node is away it repeats the
// last answer, since wallets leave a server that cannot give one.
func (b *Backend) RelayFees(ctx context.Context) (node.RelayFees, error) {
	b.relayMu.Lock()
	known := b.relay
	b.relayMu.Unlock()
	if time.Since(known.at) < feesLast {
		return known.value, nil
	}
	fees, err := ask(ctx, b, b.node.RelayFees)
	if err != nil {
		if known.at.IsZero() {
			return fees, err
		}
		return known.value, nil
	}
	b.relayMu.Lock()
	defer b.relayMu.Unlock()
	b.relay = cached[node.RelayFees]{fees, time.Now()}
	return fees, nil
}
