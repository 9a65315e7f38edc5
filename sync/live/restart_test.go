package live_test

import (
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/node"
)

func TestTheMempoolOutlivesARestart(t *testing.T) {
	type saved struct{ parent, child, stranger *wire.MsgTx }
	for name, c := range map[string]struct {
		// meanwhile returns the node's mempool.
		meanwhile func(*fixture, saved) []*wire.MsgTx
		fetched   int
	}{
		"nothing happens": {func(_ *fixture, s saved) []*wire.MsgTx {
			return []*wire.MsgTx{s.parent, s.child, s.stranger}
		}, 0},
		"a grandchild comes": {func(f *fixture, s saved) []*wire.MsgTx {
			f.send(childOf(s.child))
			return []*wire.MsgTx{s.parent, s.child, childOf(s.child), s.stranger}
		}, 1},
		"the parent is mined": {func(f *fixture, s saved) []*wire.MsgTx {
			f.mine(s.parent)
			f.mine()
			return []*wire.MsgTx{s.child, s.stranger}
		}, 0},
		"a rival of the parent is mined": {func(f *fixture, s saved) []*wire.MsgTx {
			f.mine(f.payment(1, 9000))
			return []*wire.MsgTx{s.stranger}
		}, 0},
		"the node still lists what it has just mined": {func(f *fixture, s saved) []*wire.MsgTx {
			f.mine(s.parent)
			f.node.onList = func(listing *node.Listing) { listing.TxIDs = append(listing.TxIDs, idOf(s.parent)) }
			return []*wire.MsgTx{s.child, s.stranger}
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			s := saved{parent: f.payment(1, 500), stranger: f.payment(2, 500)}
			s.child = childOf(s.parent)
			f.send(s.parent, s.child, s.stranger)
			f.Deliver(node.Event{Kind: node.Gap})
			f.settle()
			f.stop()

			mempool := c.meanwhile(f, s)
			f.node.fetched = 0
			f.start()
			f.stepUntilReady()
			f.expect(mempool...)
			if f.node.fetched != c.fetched {
				t.Errorf("%d transactions were fetched; want %d", f.node.fetched, c.fetched)
			}
		})
	}
}

// stepUntilReady stops at the first view from which wallets would be answered.
func (f *fixture) stepUntilReady() {
	f.t.Helper()
	for range 100 {
		f.step()
		v := f.Feed.Acquire()
		ready := v != nil && v.Ready
		v.Release()
		if ready {
			return
		}
	}
	f.t.Fatal("the follower is never ready")
}

func TestAReorgWhileStoppedMakesASavedTransactionsParentUnconfirmed(t *testing.T) {
	f := newFixture(t)
	parent := f.payment(1, 500)
	f.mine(parent)
	f.send(childOf(parent))
	f.Deliver(node.Event{Kind: node.Gap})
	f.settle()
	f.expect(childOf(parent))
	f.stop()

	f.reorg(1)
	f.start()
	f.stepUntilReady()
	f.expect(parent, childOf(parent))
}

func TestTheSavedMempoolWaitsForANodeThatIsLoadingItsOwn(t *testing.T) {
	f := newFixture(t)
	first, second := f.payment(1, 500), f.payment(2, 500)
	f.send(first, second)
	f.Deliver(node.Event{Kind: node.Gap})
	f.settle()
	f.stop()

	f.node.fetched = 0
	f.node.onList = func(listing *node.Listing) {
		listing.TxIDs = listing.TxIDs[:1]
		listing.Partial = true
	}
	f.start()
	f.settle()
	f.node.onList = nil
	f.Deliver(node.Event{Kind: node.Gap})
	f.stepUntilReady()
	f.expect(first, second)
	if f.node.fetched > 0 {
		t.Errorf("%d transactions were fetched", f.node.fetched)
	}
}

func TestTheRestoredMempoolHasParentsFirst(t *testing.T) {
	f := newFixture(t)
	txs := []*wire.MsgTx{f.payment(1, 500)}
	for range 19 {
		txs = append(txs, childOf(txs[len(txs)-1]))
	}
	f.send(txs...)
	f.Deliver(node.Event{Kind: node.Gap})
	f.settle()
	f.stop()

	f.node.fetched = 0
	f.node.onList = func(listing *node.Listing) { slices.Reverse(listing.TxIDs) } // btcd's is in no order
	f.start()
	f.settle()
	f.expect(txs...)
	v := f.Feed.Acquire()
	defer v.Release()
	for i, tx := range slices.Collect(v.Pool.After(0)) {
		if tx.ID != idOf(txs[i]) {
			t.Fatalf("arrival %d is out of order", i)
		}
	}
	if f.node.fetched > 0 {
		t.Errorf("%d transactions were fetched, and not restored", f.node.fetched)
	}
}
