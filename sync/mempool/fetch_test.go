package mempool

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/store"
)

func (n *rawNode) addPayments(count int) (ids []chain.TxID) {
	for i := range count {
		ids = append(ids, n.add(payment(uint32(i), 100)))
	}
	return ids
}

// hookedNode calls before with the number of each request, from 1.
type hookedNode struct {
	*rawNode
	requests int
	before   func(request int) error
}

func (n *hookedNode) MempoolTxs(ctx context.Context, ids []chain.TxID, use func(*chain.Tx) error) error {
	n.requests++
	if err := n.before(n.requests); err != nil {
		return err
	}
	return n.rawNode.MempoolTxs(ctx, ids, use)
}

type coinsFunc func([]shortid.CoinID) ([]*store.Coin, error)

func (f coinsFunc) Coins(ids []shortid.CoinID) ([]*store.Coin, error) { return f(ids) }

func TestABatchIsReadAtOnceWhileTheNextIsDownloaded(t *testing.T) {
	m, n := newMirror(t)
	ids := n.addPayments(longestBatch + 10)
	downloading := make(chan struct{})
	m.node = &hookedNode{rawNode: n, before: func(request int) error {
		if request == 2 {
			close(downloading)
		}
		return nil
	}}
	m.Reconcile(node.Listing{TxIDs: slices.Clone(ids)})
	_, err := m.Fetch(t.Context(), coinsFunc(func(ids []shortid.CoinID) ([]*store.Coin, error) {
		select {
		case <-downloading:
			return n.Coins(ids)
		case <-time.After(rigtest.Patience):
			return nil, errors.New("the second batch is not downloaded while the first is read")
		}
	}))
	check(t, err)
	if m.Len() != longestBatch || m.Wanted() != 10 || n.coinCalls != 1 {
		t.Fatalf("%d are added and %d wanted, after %d calls to the index", m.Len(), m.Wanted(), n.coinCalls)
	}

	dropped := ids[len(ids)-1]
	m.Withdrawn(dropped)
	_, err = m.Fetch(t.Context(), n)
	check(t, err)
	if m.Len() != len(ids)-1 || m.pool.Tx(dropped) != nil || n.asked != len(ids) {
		t.Errorf("%d are added, and %d were asked for", m.Len(), n.asked)
	}
}

func TestAFailedFetchLosesNothing(t *testing.T) {
	errFault := errors.New("a fault")
	for failing := 1; failing <= 3; failing++ {
		m, n := newMirror(t)
		ids := n.addPayments(2*longestBatch + 10)
		failOnce := func(call int) error {
			if call == failing {
				return errFault
			}
			return nil
		}
		m.node = &hookedNode{rawNode: n, before: failOnce}
		reads := 0
		index := coinsFunc(func(ids []shortid.CoinID) ([]*store.Coin, error) {
			reads++
			if err := failOnce(reads); err != nil {
				return nil, err
			}
			return n.Coins(ids)
		})
		m.Reconcile(node.Listing{TxIDs: ids})
		faults := 0
		for range 10 {
			_, err := m.Fetch(t.Context(), index)
			if errors.Is(err, errFault) {
				faults++
			}
		}
		if faults == 0 || m.Len() != len(ids) || m.Wanted() > 0 {
			t.Errorf("call %d failed: %d faults, %d added, %d wanted", failing, faults, m.Len(), m.Wanted())
		}
	}
}

func TestLargeTransactionsComeInBatchesOfBoundedSize(t *testing.T) {
	const each = 400 * size.KiB // the most that a node relays
	m, n := newMirror(t)
	var ids []chain.TxID
	for i := range 60 {
		tx := payment(uint32(i), 100)
		tx.TxIn[0].Witness = wire.TxWitness{make([]byte, each)}
		ids = append(ids, n.add(tx))
	}
	m.Reconcile(node.Listing{TxIDs: ids})
	for m.Wanted() > 0 {
		before := m.Len()
		vanished, err := m.Fetch(t.Context(), n)
		check(t, err)
		held := size.Bytes(m.Len()-before+len(m.ahead)) * each
		if vanished || held > 2*(largestBatch+each) {
			t.Fatalf("a step held %s; vanished is %t", held, vanished)
		}
	}
	if m.Len() != len(ids) || n.asked > 2*len(ids) {
		t.Errorf("%d are added, and %d were asked for", m.Len(), n.asked)
	}
}

// Trying the child again after each parent would take 160 MB.
func TestAChildOfManyParentsWaitsForThemAll(t *testing.T) {
	const parents = 2000
	m, n := newMirror(t)
	var ids []chain.TxID
	var coins []chaingen.Coin
	for i := range parents {
		parent := payment(uint32(i), 100)
		ids = append(ids, n.add(parent))
		coins = append(coins, chaingen.CoinOf(parent, 0, 1))
	}
	child := n.add(chaingen.Spend(coins, chaingen.Owner(2).Pay(100)))
	load(t, m, n, child)
	allocated := allocatedBy(func() { load(t, m, n, append(ids, child)...) })
	if m.Len() != parents+1 || allocated > 20*size.MiB {
		t.Errorf("%d are added, which allocated %s", m.Len(), allocated)
	}
}
