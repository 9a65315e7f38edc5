// Package querytest gives the tests of query and of the protocols a real index that follows a node.
package querytest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/fetch"
	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/query"
	"electrod/store"
	"electrod/store/mempooldb"
	"electrod/sync/live"
	"electrod/sync/view"
)

// Meter grants everything, and counts the pauses, which stand for work.
type Meter struct{ Yields atomic.Int64 }

// Yield implements query.Meter.
func (m *Meter) Yield() error {
	m.Yields.Add(1)
	return nil
}

// YieldToDisk implements query.Meter.
func (m *Meter) YieldToDisk() error { return m.Yield() }

// BeforeWait implements query.Meter.
func (*Meter) BeforeWait() {}

// Reserve implements query.Meter.
func (*Meter) Reserve(size.Bytes) error { return nil }

// Release implements query.Meter.
func (*Meter) Release(size.Bytes) {}

// Index lasts as long as its test.
type Index struct {
	Query     *query.Service
	Follower  *live.Follower
	MempoolDB *mempooldb.DB
	Log       rigtest.Log

	t    testing.TB
	node *rig.RPC
	feed view.Feed
}

// Start indexes a regtest node, and returns once it has caught up.
func Start(t testing.TB, rpc *rig.RPC) *Index {
	t.Helper()
	x := &Index{t: t, node: rpc}
	index := openStore(t)
	var err error
	x.MempoolDB, err = mempooldb.Open(index)
	rigtest.Check(t, err)
	t.Cleanup(x.MempoolDB.Close)
	client := node.New(node.Options{
		URL: rpc.URL(), Network: rpc.Network, CookieFiles: []string{rpc.CookieFile}, Timeout: rigtest.Patience,
	})
	t.Cleanup(client.Close)

	fetcher := fetch.New(fetch.Config{Node: client, Memory: 8 * size.MiB})
	log := slog.New(slog.NewTextHandler(&x.Log, nil))
	tracker := new(progress.Tracker)
	x.Follower = live.New(live.Config{
		Store: index, MempoolDB: x.MempoolDB, Node: client, Fetcher: fetcher, Monitor: node.NewMonitor(log), Feed: &x.feed,
		UndoBlocks: 100, Progress: tracker, Log: log,
	})
	x.Query = query.New(query.Config{
		Feed: &x.feed, Node: client, Fetcher: fetcher, Progress: tracker, Cache: size.MiB, Log: log,
		Relay: query.RelayPolicy{MaxBurn: 10_000},
	})
	x.Query.Attach(x.Follower, x.MempoolDB)

	var running sync.WaitGroup
	running.Go(func() {
		if err := x.Follower.Run(t.Context()); !errors.Is(err, context.Canceled) {
			t.Errorf("the follower stopped: %v", err)
		}
	})
	t.Cleanup(func() {
		running.Wait()
		x.feed.Publish(nil, nil)
	})
	x.CatchUp()
	return x
}

// StartCounting is Start on a simnode. It counts the whole blocks that are asked for once it has returned.
func StartCounting(t testing.TB, blocks []*wire.MsgBlock) (x *Index, blockReads *atomic.Int32) {
	proxy := rig.StartProxy(&rigtest.Simnode(t, chain.Regtest, blocks).RPC)
	t.Cleanup(proxy.Close)
	x = Start(t, &proxy.RPC)
	blockReads = new(atomic.Int32)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		blockReads.Add(int32(strings.Count(text, `"getblock"`)))
		node.ServeHTTP(w, r)
	})
	return x, blockReads
}

// openStore makes an index that holds only the genesis block, and has no first sync to do.
func openStore(t testing.TB) *store.Store {
	genesis, err := chain.Regtest.Genesis()
	rigtest.Check(t, err)
	options := store.Options{Cache: 8 * size.MiB, TxidCache: 4 * size.MiB, WriteBuffers: 8 * size.MiB, BackgroundJobs: 1}
	options.Indexes = map[store.OptionalIndex]bool{store.Tweaks: true} // which nothing fills
	index, err := store.Open(t.TempDir(), genesis, options)
	rigtest.Check(t, err)
	t.Cleanup(index.Close)
	rigtest.Check(t, index.CommitResumeState(nil))
	return index
}

// CatchUp waits until the current view has the node's tip and as many transactions as its mempool.
func (x *Index) CatchUp() {
	x.t.Helper()
	var tip chain.BlockHash
	var mempool []chain.TxID
	rigtest.Check(x.t, x.node.Call(x.t.Context(), &tip, "getbestblockhash"))
	rigtest.Check(x.t, x.node.Call(x.t.Context(), &mempool, "getrawmempool"))
	x.Follower.Deliver(node.Event{Kind: node.Gap})
	rigtest.Eventually(x.t, func() error {
		current := x.feed.Acquire()
		defer current.Release()
		if current == nil || !current.Ready || current.Chain.Tip().Hash != tip || current.Pool.Len() != len(mempool) {
			return fmt.Errorf("the index has not caught up:\n%s", &x.Log)
		}
		return nil
	})
}

// Mine gives the node blocks, and catches up.
func (x *Index) Mine(blocks ...*wire.MsgBlock) {
	x.t.Helper()
	rigtest.Submit(x.t, x.node, blocks...)
	x.CatchUp()
}

// Send gives the node transactions, and catches up.
func (x *Index) Send(txs ...*wire.MsgTx) {
	x.t.Helper()
	for _, tx := range txs {
		rigtest.Check(x.t, x.node.Send(x.t.Context(), tx))
	}
	x.CatchUp()
}

// View pins the current view until the test ends.
func (x *Index) View() query.View {
	current := x.Query.Acquire(caller.Caller{Trusted: true}, new(Meter))
	x.t.Cleanup(current.Release)
	return current
}

// Chain has some history, and the rewards of its blocks 16 to 100 are unspent and mature.
func Chain() []*wire.MsgBlock {
	return rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 300, TxsPerBlock: 20, EmptyTail: 92})
}

// PayReward spends the reward of a generated block to one owner.
func PayReward(t testing.TB, block *wire.MsgBlock, to chaingen.Owner, fee chain.Amount) *wire.MsgTx {
	t.Helper()
	coinbase := block.Transactions[0]
	miner, ok := chaingen.OwnerOf(coinbase.TxOut[0].PkScript, 1000)
	if !ok {
		t.Fatal("the block has an unknown miner")
	}
	return PayOn(coinbase, miner, to, fee)
}

// PayOn spends a transaction's first output, which is from's, to one owner.
func PayOn(parent *wire.MsgTx, from, to chaingen.Owner, fee chain.Amount) *wire.MsgTx {
	coin := chaingen.CoinOf(parent, 0, from)
	return chaingen.Spend([]chaingen.Coin{coin}, to.Pay(coin.Value-fee))
}
