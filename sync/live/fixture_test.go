package live_test

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/fetch"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/simnode"
	"electrod/node"
	"electrod/store"
	"electrod/store/mempooldb"
	"electrod/sync/live"
	"electrod/sync/view"
)

var check = rigtest.Check

// watchedNode is a client that counts what is asked of it.
type watchedNode struct {
	*node.Client
	listings int
	fetched  int                 // mempool transactions
	onList   func(*node.Listing) // if not nil, runs after each listing
}

func (n *watchedNode) Mempool(ctx context.Context) (node.Listing, error) {
	n.listings++
	listing, err := n.Client.Mempool(ctx)
	listing.Node = "" // a stand-in at another port is the same node, restored
	if n.onList != nil {
		n.onList(&listing)
	}
	return listing, err
}

func (n *watchedNode) MempoolTxs(ctx context.Context, ids []chain.TxID, use func(*chain.Tx) error) error {
	n.fetched += len(ids)
	return n.Client.MempoolTxs(ctx, ids, use)
}

// fixture is a follower on a real index, which the test steps by hand.
type fixture struct {
	*live.Follower
	t       *testing.T
	dir     string
	sim     *simnode.Node
	node    *watchedNode
	blocks  []*wire.MsgBlock // the node's best chain
	salt    uint32
	touched []shortid.ScriptID // by the views published so far
}

// firstBlocks is how many a fixture's node starts with. Each pays the owner whose number is its height.
const firstBlocks = 8

// newFixture returns once wallets would be answered. The node announces nothing yet.
func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), blocks: []*wire.MsgBlock{chaingen.Genesis()}}
	f.sim = rigtest.Simnode(t, chain.Regtest, f.blocks)
	f.node = &watchedNode{Client: connect(t, f.sim)}
	for range firstBlocks {
		f.mine()
	}
	f.start()
	t.Cleanup(f.stop)
	f.settle()
	return f
}

func connect(t *testing.T, sim *simnode.Node) *node.Client {
	client := node.New(node.Options{
		URL: sim.URL(), Network: sim.Network, CookieFiles: []string{sim.CookieFile}, Timeout: time.Minute,
	})
	t.Cleanup(client.Close)
	return client
}

func (f *fixture) start() {
	genesis, err := chain.Regtest.Genesis()
	check(f.t, err)
	index, err := store.Open(f.dir, genesis, store.Options{Cache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1})
	check(f.t, err)
	snap := index.Snapshot()
	isNew := snap.ResumeState() != nil
	snap.Release()
	if isNew {
		check(f.t, index.CommitResumeState(nil)) // the follower does all the syncing
	}
	mempoolDB, err := mempooldb.Open(index)
	check(f.t, err)
	log := slog.New(slog.DiscardHandler)
	f.Follower = live.New(live.Config{
		Store: index, MempoolDB: mempoolDB, Node: f.node, Fetcher: f.fetcher(),
		Monitor: node.NewMonitor(log), Feed: new(view.Feed), UndoBlocks: 2, Progress: new(progress.Tracker), Log: log,
	})
	f.Feed.Listen(func(c view.Change) { f.touched = append(f.touched, c.Scripts...) })
}

func (f *fixture) fetcher() *fetch.Fetcher {
	return fetch.New(fetch.Config{Node: f.node.Client, Memory: size.MiB})
}

func (f *fixture) stop() {
	f.Feed.Publish(nil, nil)
	f.MempoolDB.Close()
	f.Store.Close()
}

// subscribe passes on the node's announcements as ZMQ's sequence topic does.
func (f *fixture) subscribe() {
	kinds := map[simnode.Label]node.EventKind{
		simnode.BlockConnected: node.TipMoved, simnode.TxAdded: node.TxAdded, simnode.TxRemoved: node.TxRemoved,
	}
	f.sim.Announce(func(a simnode.Announcement) {
		f.Deliver(node.Event{Kind: kinds[a.Label], TxID: a.TxID, Sequence: node.Sequence(a.Sequence), Complete: true})
	})
}

// unannounced makes a change whose announcements are lost.
func (f *fixture) unannounced(change func()) {
	f.sim.Announce(func(simnode.Announcement) {})
	change()
	f.subscribe()
}

func (f *fixture) step() (more bool) {
	f.t.Helper()
	more, err := f.Step(f.t.Context())
	check(f.t, err)
	return more
}

// settle steps until nothing more is due.
func (f *fixture) settle() {
	f.t.Helper()
	for range 100 {
		if !f.step() {
			return
		}
	}
	f.t.Fatal("the follower never comes to rest")
}

func (f *fixture) mine(txs ...*wire.MsgTx) {
	f.salt++
	height := len(f.blocks)
	block := chaingen.Mine(&f.blocks[height-1].Header, chain.Height(height), chaingen.Owner(height), f.salt, txs)
	f.blocks = append(slices.Clip(f.blocks), block)
	rigtest.Submit(f.t, &f.sim.RPC, block)
}

// reorg replaces the last depth blocks with a longer branch, whose first block holds txs.
func (f *fixture) reorg(depth int, txs ...*wire.MsgTx) {
	f.blocks = f.blocks[:len(f.blocks)-depth]
	f.mine(txs...)
	for range depth {
		f.mine()
	}
}

func (f *fixture) send(txs ...*wire.MsgTx) {
	f.t.Helper()
	for _, tx := range txs {
		check(f.t, f.sim.Send(f.t.Context(), tx))
	}
}

// payee gets every payment.
const payee chaingen.Owner = 1000

// payment spends the coinbase of a block.
func (f *fixture) payment(height int, fee chain.Amount) *wire.MsgTx {
	coin := chaingen.CoinOf(f.blocks[height].Transactions[0], 0, chaingen.Owner(height))
	return chaingen.Spend([]chaingen.Coin{coin}, payee.Pay(coin.Value-fee))
}

func childOf(parent *wire.MsgTx) *wire.MsgTx {
	coin := chaingen.CoinOf(parent, 0, payee)
	return chaingen.Spend([]chaingen.Coin{coin}, payee.Pay(coin.Value-700))
}

func idOf(tx *wire.MsgTx) chain.TxID { return chain.TxID(tx.TxHash()) }

func (f *fixture) shows(tx *wire.MsgTx) bool {
	v := f.Feed.Acquire()
	defer v.Release()
	return v.Pool.Tx(idOf(tx)) != nil
}

// expect compares the current view with the model of the node's chain and this mempool.
func (f *fixture) expect(mempool ...*wire.MsgTx) {
	f.t.Helper()
	m := rigtest.Model(f.t, f.blocks, mempool...)
	v := f.Feed.Acquire()
	defer v.Release()
	tip := v.Chain.Tip()
	if !v.Ready || tip.Hash != chain.BlockHash(m.Tip().BlockHash()) || v.Pool.Len() != len(mempool) {
		f.t.Fatalf("ready %t at height %d with %d unconfirmed; want height %d with %d",
			v.Ready, tip.Height, v.Pool.Len(), m.Height(), len(mempool))
	}
	for _, script := range m.Scripts() {
		f.expectAnswers(v, script, m.Answers(script))
	}
	for _, tx := range mempool {
		raw, err := f.MempoolDB.Get(idOf(tx))
		check(f.t, err)
		if !slices.Equal(raw, chaingen.Bytes(tx)) {
			f.t.Fatalf("transaction %s has the bytes %x", idOf(tx), raw)
		}
	}
}

func (f *fixture) expectAnswers(v *view.View, script string, want model.Answers) {
	f.t.Helper()
	hash, err := chain.ParseHash[chain.ScriptHash](script)
	check(f.t, err)
	id := f.Store.Key().Script(hash)

	var balance model.Balance
	check(f.t, v.Chain.CoinValues(id, func(value chain.Amount) error {
		balance.Confirmed += int64(value)
		return nil
	}))
	var history, wantHistory []model.HistoryItem
	for _, tx := range v.Pool.History(id) {
		balance.Unconfirmed += int64(tx.Net(id))
		item := model.HistoryItem{Height: int(tx.Height()), TxHash: tx.ID.String(), Fee: new(int64(tx.Fee))}
		history = append(history, item)
	}
	for _, item := range want.History {
		if item.Height <= 0 {
			wantHistory = append(wantHistory, item)
		}
	}
	if balance != want.Balance || !reflect.DeepEqual(history, wantHistory) {
		f.t.Fatalf("script %s has %v and %v; want %v and %v", script, balance, history, want.Balance, wantHistory)
	}
}
