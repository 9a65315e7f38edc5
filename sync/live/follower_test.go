package live_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/sync/live"
	"electrod/sync/view"
)

// family is what the node's mempool holds when a case begins.
type family struct{ parent, child, stranger *wire.MsgTx }

func (f *fixture) sendFamily() family {
	parent := f.payment(1, 500)
	txs := family{parent, childOf(parent), f.payment(2, 600)}
	f.send(txs.parent, txs.child, txs.stranger)
	return txs
}

type txList = []*wire.MsgTx

func TestStepsFollowTheNode(t *testing.T) {
	cases := []struct {
		name     string
		change   func(*fixture, family) (mempool txList)
		listings int // that the change costs
	}{
		{"a payment", func(f *fixture, txs family) txList {
			grandchild := childOf(txs.child)
			f.send(grandchild)
			return txList{txs.parent, txs.child, txs.stranger, grandchild}
		}, 0},
		{"a block with the parent", func(f *fixture, txs family) txList {
			f.mine(txs.parent)
			return txList{txs.child, txs.stranger}
		}, 0},
		{"three blocks at once", func(f *fixture, txs family) txList {
			f.mine(txs.parent)
			f.mine()
			f.mine(txs.child, txs.stranger)
			return nil
		}, 0},
		{"a block with the parent's rival", func(f *fixture, txs family) txList {
			f.mine(f.payment(1, 900))
			return txList{txs.stranger}
		}, 0},
		{"a replacement", func(f *fixture, txs family) txList {
			rival := f.payment(1, 900)
			f.send(rival)
			return txList{txs.stranger, rival}
		}, 0},
		{"an eviction", func(f *fixture, txs family) txList {
			f.sim.Evict(txs.parent.TxHash())
			return txList{txs.stranger}
		}, 0},
		{"a reorg that returns the parent", func(f *fixture, txs family) txList {
			f.mine(txs.parent)
			f.settle()
			f.reorg(1)
			return txList{txs.parent, txs.child, txs.stranger}
		}, 1},
		{"a reorg past the undo records, to the parent's rival", func(f *fixture, txs family) txList {
			f.mine(txs.parent)
			f.mine(txs.stranger)
			f.mine()
			f.settle()
			f.reorg(3, f.payment(1, 900))
			return txList{txs.stranger}
		}, 1},
		{"a gap", func(f *fixture, txs family) txList {
			missed := f.payment(3, 500)
			f.unannounced(func() {
				f.send(missed)
				f.sim.Evict(txs.child.TxHash())
			})
			f.Deliver(node.Event{Kind: node.Gap, Complete: true})
			return txList{txs.parent, txs.stranger, missed}
		}, 1},
		{"a removal from before the last listing", func(f *fixture, txs family) txList {
			f.Deliver(node.Event{Kind: node.Gap, Complete: true})
			f.settle()
			f.Deliver(node.Event{Kind: node.TxRemoved, TxID: idOf(txs.parent), Sequence: 1, Complete: true})
			return txList{txs.parent, txs.child, txs.stranger}
		}, 1},
		{"a block between the look at the tip and the listing", func(f *fixture, txs family) txList {
			f.node.onList = func(listing *node.Listing) {
				f.node.onList = nil
				f.mine(txs.stranger)
				listing.TxIDs = []chain.TxID{idOf(txs.parent), idOf(txs.child)}
			}
			f.Deliver(node.Event{Kind: node.Gap, Complete: true})
			f.step()
			if !f.shows(txs.stranger) {
				f.t.Error("a mined transaction left the mempool before its block came")
			}
			return txList{txs.parent, txs.child}
		}, 2},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			f.subscribe()
			txs := f.sendFamily()
			f.settle()
			f.expect(txs.parent, txs.child, txs.stranger)

			f.node.listings = 0
			mempool := c.change(f, txs)
			f.settle()
			f.expect(mempool...)
			if f.node.listings != c.listings {
				t.Errorf("%d listings, want %d", f.node.listings, c.listings)
			}
		})
	}
}

func TestABlockNamesTheScriptsThatItTouches(t *testing.T) {
	f := newFixture(t)
	tx := f.payment(1, 500)
	f.mine(tx)
	f.settle()
	scripts := map[string][]byte{
		"payer": f.blocks[1].Transactions[0].TxOut[0].PkScript,
		"payee": tx.TxOut[0].PkScript,
		"miner": f.blocks[firstBlocks+1].Transactions[0].TxOut[0].PkScript,
	}
	for name, script := range scripts {
		id := f.Store.Key().Script(chain.HashScript(script))
		if !slices.Contains(f.touched, id) {
			t.Errorf("the %s is not named", name)
		}
	}
}

// expectShared checks how much of the node's chain the follower says that its view has.
func (f *fixture) expectShared(want int) {
	f.t.Helper()
	if got := f.Health().Shared; int(got) != want {
		f.t.Fatalf("the view shares %d blocks with the node, want %d", got, want)
	}
}

func TestAReorgIsShownAllAtOnce(t *testing.T) {
	f := newFixture(t)
	tx := f.payment(1, 500)
	f.mine(tx)
	f.settle()
	before := f.Feed.Acquire()
	defer before.Release()

	f.reorg(1)
	for f.step() {
		f.expectShared(firstBlocks)
		if !f.Feed.IsCurrent(before) {
			t.Fatal("a view was published part-way")
		}
	}
	f.expect(tx)
	f.expectShared(firstBlocks + 2)
}

func TestANodeThatIsBehindIsWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.subscribe()
	tx := f.payment(1, 500)
	f.send(tx)
	f.settle()

	const has = firstBlocks - 3
	f.sim = rigtest.Simnode(t, chain.Regtest, f.blocks[:has+1])
	f.node.Client = connect(t, f.sim)
	f.Fetcher = f.fetcher()
	matchedAt := f.Health().MatchedAt
	f.settle()
	f.expect(tx)
	if h := f.Health(); !h.NodeBehind || h.MatchedAt != matchedAt {
		t.Errorf("beside a node that is behind: %+v", h)
	}

	rigtest.Submit(t, &f.sim.RPC, f.blocks[has+1:]...)
	f.settle()
	f.expect()
	if h := f.Health(); h.NodeBehind || h.MatchedAt.Equal(matchedAt) {
		t.Errorf("once it has caught up: %+v", h)
	}
}

func TestALongCatchUpIsALag(t *testing.T) {
	f := newFixture(t)
	for range 210 { // more than one step applies
		f.mine()
	}
	f.step()
	if shared := f.Health().Shared; shared <= firstBlocks || shared >= firstBlocks+210 {
		t.Errorf("after one step the view shares %d blocks", shared)
	}
	f.settle()
	f.expect()
	f.expectShared(firstBlocks + 210)
}

func TestACatchUpHoldsNoOldView(t *testing.T) {
	f := newFixture(t)
	var heights []chain.Height
	f.Feed.Listen(func(view.Change) { heights = append(heights, f.Store.Tip().Height) })
	for range 210 { // more than one step applies
		f.mine()
	}
	check(t, f.CatchUp(t.Context()))
	if len(heights) < 2 || heights[len(heights)-1] != firstBlocks+210 {
		t.Errorf("views were published at the heights %v, and not after each step", heights)
	}
}

func TestWalletsWaitWhileTheNodeLoadsItsMempool(t *testing.T) {
	f := newFixture(t)
	f.stop()
	txs := f.sendFamily()
	f.node.onList = func(listing *node.Listing) { listing.Partial = true }
	f.start()
	f.settle()
	v := f.Feed.Acquire()
	ready := v.Ready
	v.Release()
	if ready {
		t.Fatal("a part of the mempool is served")
	}

	f.node.onList = nil
	f.Deliver(node.Event{Kind: node.Gap})
	f.settle()
	f.expect(txs.parent, txs.child, txs.stranger)
}

// btcd announces new transactions, without sequence numbers, and never their removal.
func TestIncompleteAnnouncementsAreActedOnWhilePollingGoesOn(t *testing.T) {
	f := newFixture(t)
	announced := f.payment(1, 500)
	f.send(announced)
	f.node.onList = func(listing *node.Listing) { // only the event can bring it
		listing.TxIDs = nil
		listing.Partial = true
	}
	f.Deliver(node.Event{Kind: node.TxAdded, TxID: idOf(announced)})
	f.step()
	f.expect(announced)

	f.node.onList = nil
	f.sim.Evict(announced.TxHash())
	var unknown chain.TxID
	rigtest.Eventually(t, func() error {
		unknown[0]++
		f.Deliver(node.Event{Kind: node.TxAdded, TxID: unknown}) // so that no step is idle
		f.step()
		if f.shows(announced) {
			return errors.New("no poll has found the eviction")
		}
		return nil
	})
}

func TestWaitVisible(t *testing.T) {
	cases := []struct {
		name    string
		prepare func(f *fixture, parent, awaited *wire.MsgTx)
		visible bool
	}{
		{"announced", func(f *fixture, parent, awaited *wire.MsgTx) { f.send(parent, awaited) }, true},
		{"with a parent that was never announced", func(f *fixture, parent, awaited *wire.MsgTx) {
			f.unannounced(func() { f.send(parent, awaited) })
		}, true},
		{"mined at once", func(f *fixture, parent, awaited *wire.MsgTx) { f.mine(parent, awaited) }, false},
		{"gone again", func(*fixture, *wire.MsgTx, *wire.MsgTx) {}, false},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			f.subscribe()
			f.mine() // a message, so that the mempool is not polled
			parent := f.payment(1, 500)
			awaited := childOf(parent)
			c.prepare(f, parent, awaited)

			visible := make(chan bool, 1)
			go func() {
				f.WaitVisible(t.Context(), idOf(awaited))
				visible <- f.shows(awaited)
			}()
			rigtest.Eventually(t, func() error {
				f.step()
				if len(visible) == 0 {
					return errors.New("the broadcast still waits")
				}
				return nil
			})
			if <-visible != c.visible {
				t.Errorf("visible when the wait ended: %t", !c.visible)
			}
		})
	}
}

func TestHealthSaysHowChangesArrive(t *testing.T) {
	f := newFixture(t)
	cases := []struct {
		event node.Event
		want  live.ZMQState
	}{
		{node.Event{Kind: node.Subscribed}, live.ZMQOff},
		{node.Event{Kind: node.TipMoved}, live.ZMQBlocksOnly},
		{node.Event{Kind: node.TxAdded}, live.ZMQNoRemovals},
		{node.Event{Kind: node.TipMoved}, live.ZMQNoRemovals},
		{node.Event{Kind: node.Subscribed, Complete: true}, live.ZMQQuiet},
		{node.Event{Kind: node.TipMoved, Complete: true}, live.ZMQWorking},
		{node.Event{Kind: node.Subscribed}, live.ZMQOff},
	}
	for i, c := range cases {
		before := f.Health()
		f.Deliver(c.event)
		f.step()
		after := f.Health()
		if after.ZMQ != c.want || after.Steps != before.Steps+1 {
			t.Errorf("after event %d: %+v, want %q", i, after, c.want)
		}
	}
}
