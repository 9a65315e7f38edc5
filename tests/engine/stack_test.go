// Package engine_test runs the store, the sync and the server in the test's own
// process, where budgets can be made tiny and the race detector sees everything.
package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"electrod/electrum"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/server"
	"electrod/store"
	"electrod/store/elastic"
	"electrod/sync/backend"
	"electrod/sync/bulk"
	"electrod/sync/live"
	"electrod/sync/view"
)

var (
	check = rigtest.Check

	// tiny makes the window evict at once, runs hold a few records, and merges take several passes.
	tiny  = bulk.Budget{Fetchers: 3, Mergers: 2, Memory: 48 * size.KiB, Checkpoint: 30 * time.Millisecond}
	roomy = bulk.NewBudget(256 * size.MiB)

	// Segments split often, and the filters have room for only some of their units.
	smallStore = store.Options{
		Cache: size.MiB, TxidCache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1,
		FilterPolicy: elastic.Elastic, FilterMemory: 3 * size.KiB, SegmentKeys: 16,
	}
)

// setup says how to run a stack. Zero fields have defaults.
type setup struct {
	dir        string
	node       *rig.RPC
	budget     bulk.Budget
	undoBlocks int
	log        *slog.Logger
	limits     func(*server.Limits, *electrum.Limits)
}

// parts are an open index with its node.
type parts struct {
	setup
	store    *store.Store
	client   *node.Client
	txs      *node.TxFetcher
	monitor  *node.Monitor
	progress progress.Tracker
	feed     view.Feed
}

func openParts(s setup) (*parts, error) {
	if s.budget == (bulk.Budget{}) {
		s.budget = roomy
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	p := &parts{setup: s, monitor: node.NewMonitor(s.log)}
	p.client = node.New(node.Options{URL: s.node.URL(), Network: s.node.Network, CookieFiles: []string{s.node.CookieFile}, Timeout: time.Minute})
	p.txs = node.NewTxFetcher(p.client, 64*size.MiB)
	genesis, err := s.node.Network.Genesis()
	if err == nil {
		p.store, err = store.Open(s.dir, genesis, smallStore)
	}
	return p, err
}

func (p *parts) close() {
	p.feed.Publish(nil, nil)
	p.store.Close()
	p.client.Close()
}

func (p *parts) firstSync(ctx context.Context, committed func()) error {
	sync := &bulk.Sync{
		Store: p.store, Node: p.client, Monitor: p.monitor, DataDir: p.dir, UndoBlocks: p.undoBlocks,
		Budget: p.budget, Progress: &p.progress, Log: p.log, Committed: committed,
	}
	return sync.Run(ctx)
}

func (p *parts) follower(scratch *store.MempoolDB) *live.Follower {
	return live.New(live.Config{
		Store: p.store, MempoolDB: scratch, Node: p.client, Txs: p.txs, Monitor: p.monitor, Feed: &p.feed,
		UndoBlocks: p.undoBlocks, Progress: &p.progress, Log: p.log,
	})
}

// stack is a whole server.
type stack struct {
	*parts
	t        *testing.T
	follower *live.Follower
	addr     string
	wsAddr   string
	stop     func()
}

// start syncs, and returns once wallets are answered.
func start(t *testing.T, s setup) *stack {
	t.Helper()
	if s.dir == "" {
		s.dir = t.TempDir()
	}
	p, err := openParts(s)
	check(t, err)
	check(t, p.firstSync(t.Context(), func() {}))
	scratch, err := p.store.OpenMempoolDB()
	check(t, err)
	st := &stack{parts: p, t: t, follower: p.follower(scratch)}

	wallets := backend.New(p.client, p.txs)
	wallets.Attach(st.follower, scratch)
	limits := server.Limits{
		Line: 10 * size.MiB, Memory: size.GiB, Descriptors: 1000, Connections: 1000, ConnectionsPerAddress: 1000,
		WorkShare: 1, WorkBurst: time.Hour, Trusted: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		Handshake: time.Hour, Idle: time.Hour, Write: time.Hour,
	}
	protocolLimits := electrum.Limits{Batch: 50_000, Reply: 160 * size.MiB, Subscriptions: 200_000}
	if s.limits != nil {
		s.limits(&limits, &protocolLimits)
	}
	srv := server.New(electrum.NewService(electrum.Config{
		Network: s.node.Network, Version: "test", Feed: &p.feed, Backend: wallets, Progress: &p.progress,
		Limits: protocolLimits, Cache: 4 * size.MiB, Log: p.log,
	}), limits, p.log)

	ctx, cancel := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	for _, addr := range []*string{&st.addr, &st.wsAddr} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		*addr = listener.Addr().String()
		tasks.Go(func() { srv.Serve(ctx, server.Listener{Listener: listener, WebSocket: addr == &st.wsAddr}) })
	}
	tasks.Go(func() {
		if err := st.follower.Run(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("the follower stopped: %v", err)
		}
	})
	tasks.Go(func() { p.store.RunFilters(ctx, p.log) })
	st.stop = sync.OnceFunc(func() {
		cancel()
		tasks.Wait()
		scratch.Close()
		p.close()
	})
	t.Cleanup(st.stop)

	c := st.dial()
	defer c.Close()
	rigtest.Eventually(t, func() error {
		if t.Failed() {
			t.FailNow()
		}
		return c.Call(nil, "server.banner")
	})
	return st
}

func (st *stack) dial() *rig.Client { return rigtest.Dial(st.t, st.addr) }

// expect checks every answer, at once.
func (st *stack) expect(m *model.Model) {
	st.t.Helper()
	c := st.dial()
	defer c.Close()
	check(st.t, c.Compare(m))
}

// reach waits for m's tip and then checks every answer. Nothing else may still be due.
func (st *stack) reach(m *model.Model) {
	st.t.Helper()
	st.follower.Deliver(node.Event{Kind: node.Gap})
	c := st.dial()
	defer c.Close()
	rigtest.Eventually(st.t, func() error {
		if st.t.Failed() {
			st.t.FailNow()
		}
		return c.Compare(m)
	})
}

// verify checks what no answer shows, such as a row that has outlived its block.
func (st *stack) verify() {
	st.t.Helper()
	snap := st.store.Snapshot()
	defer snap.Release()
	_, err := snap.Check(st.t.Context(), func(string) {})
	check(st.t, err)
	for h := max(1, snap.Tip().Height-20); h <= snap.Tip().Height; h++ {
		check(st.t, snap.CheckBlock(h, live.BlockSource{Ctx: st.t.Context(), Node: st.client, Txs: st.txs}))
	}
}
