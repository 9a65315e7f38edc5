package mempool

import (
	"context"
	"runtime"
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
	"electrod/store/mempooldb"
)

var check = rigtest.Check

// rawNode holds transactions, and every coin that is not an output of one.
type rawNode struct {
	txs  map[chain.TxID][]byte
	made map[shortid.CoinID]bool
	key  *shortid.Key

	asked     int   // transactions, of the node
	tested    []int // the size of each package
	coinCalls int
	coinsRead int
}

func (n *rawNode) add(tx *wire.MsgTx) chain.TxID {
	id := chain.TxID(tx.TxHash())
	n.txs[id] = chaingen.Bytes(tx)
	for i := range tx.TxOut {
		n.made[n.key.Coin(chain.OutPoint{TxID: id, Index: chain.OutIndex(i)})] = true
	}
	return id
}

func (n *rawNode) MempoolTxs(_ context.Context, ids []chain.TxID, use func(*chain.Tx) error) error {
	n.asked += len(ids)
	for _, id := range ids {
		tx, _ := chain.ParseTx(n.txs[id])
		if tx != nil {
			if err := use(tx); err != nil {
				return err
			}
		}
	}
	return nil
}

// TestAccept refuses what pays a fee of less than 100.
func (n *rawNode) TestAccept(_ context.Context, raws [][]byte) (verdicts []node.Verdict, _ error) {
	n.tested = append(n.tested, len(raws))
	for _, raw := range raws {
		tx, _ := chain.ParseTx(raw)
		verdicts = append(verdicts, node.Verdict{Allowed: new(tx.Outputs[0].Value <= coinValue-100)})
	}
	return verdicts, nil
}

const coinValue = 1_000_000

func (n *rawNode) Coins(ids []shortid.CoinID) ([]*store.Coin, error) {
	n.coinCalls++
	n.coinsRead += len(ids)
	coins := make([]*store.Coin, len(ids))
	for i, id := range ids {
		if !n.made[id] {
			coins[i] = &store.Coin{Script: shortid.ScriptID(id), Value: coinValue}
		}
	}
	return coins, nil
}

func newMirror(t testing.TB) (*Mirror, *rawNode) {
	genesis, err := chain.Regtest.Genesis()
	check(t, err)
	options := store.Options{Cache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1}
	s, err := store.Open(t.TempDir(), genesis, options)
	check(t, err)
	t.Cleanup(s.Close)
	mempoolDB, err := mempooldb.Open(s)
	check(t, err)
	t.Cleanup(mempoolDB.Close)
	n := &rawNode{txs: map[chain.TxID][]byte{}, made: map[shortid.CoinID]bool{}, key: s.Key()}
	return NewMirror(s.Key(), n, mempoolDB), n
}

func load(t testing.TB, m *Mirror, n *rawNode, ids ...chain.TxID) *Snapshot {
	m.Reconcile(node.Listing{TxIDs: ids})
	for m.Wanted() > 0 {
		_, err := m.Fetch(t.Context(), n)
		check(t, err)
	}
	snap, _ := m.Snapshot()
	return snap
}

func payment(coin uint32, fee chain.Amount) *wire.MsgTx {
	coins := []chaingen.Coin{{OutPoint: wire.OutPoint{Index: coin}}}
	return chaingen.Spend(coins, chaingen.Owner(1).Pay(coinValue-fee))
}

func TestTheHistogramRoundsRatesDownToTwoDigits(t *testing.T) {
	m, n := newMirror(t)
	const vsize = 99 // 94 bytes, and 18 of witness
	var ids []chain.TxID
	for i, fee := range []chain.Amount{0, 10, 19, 99, 100, 989, 990, 1088, 12_345, 999_999} {
		ids = append(ids, n.add(payment(uint32(i), fee)))
	}
	want := []FeeBin{
		{9900, vsize}, {120, vsize}, {10, 2 * vsize}, {9.9, vsize}, {1, 2 * vsize}, {0.19, vsize}, {0.1, vsize}, {0, vsize},
	}
	got := load(t, m, n, ids...).FeeHistogram()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	got = load(t, m, n).FeeHistogram()
	if len(got) > 0 {
		t.Errorf("an empty mempool has %v", got)
	}
}

func TestChildrenWaitForTheirParents(t *testing.T) {
	m, n := newMirror(t)
	var ids []chain.TxID
	tx := payment(0, 100)
	for range 5 {
		ids = append(ids, n.add(tx))
		coin := chaingen.CoinOf(tx, 0, 1)
		tx = chaingen.Spend([]chaingen.Coin{coin}, chaingen.Owner(1).Pay(coin.Value-100))
	}
	snap := load(t, m, n, ids[4], ids[2], ids[3], ids[1])
	if snap.Len() != 0 {
		t.Fatalf("%d transactions are shown without their ancestor", snap.Len())
	}
	whole := load(t, m, n, slices.Clone(ids)...)
	for i, id := range ids {
		tx := whole.Tx(id)
		if tx == nil || tx.Fee != 100 || (tx.Height() == 0) != (i == 0) {
			t.Errorf("transaction %d: %+v", i, tx)
		}
	}
	m.Withdrawn(ids[2])
	snap, _ = m.Snapshot()
	if snap.Len() != 2 || whole.Len() != 5 {
		t.Errorf("%d are left, and the earlier snapshot has %d", snap.Len(), whole.Len())
	}
}

// rawNode returns any transaction, as a node with a txindex does for those of stale blocks.
func TestOnlyListingsSayWhatIsInTheMempool(t *testing.T) {
	m, n := newMirror(t)
	old := n.add(payment(0, 100))
	replacement := n.add(payment(0, 500))
	stale := n.add(payment(1, 100))
	load(t, m, n, old)
	m.Announced(replacement)
	_, err := m.Fetch(t.Context(), n)
	snap, _ := m.Snapshot()
	if err != nil || snap.Tx(old) != nil || snap.Tx(replacement) == nil || m.Wanted() > 0 {
		t.Errorf("the rivals would take turns: %d wanted, %v", m.Wanted(), err)
	}
	m.Announced(stale)
	snap = load(t, m, n, replacement)
	if snap.Len() != 1 {
		t.Errorf("%d transactions, and the node lists one", snap.Len())
	}
}

func TestAnotherNodeKeepsWhatItWouldAcceptForAWhile(t *testing.T) {
	m, n := newMirror(t)
	parent := payment(1, 500)
	child := chaingen.Spend([]chaingen.Coin{chaingen.CoinOf(parent, 0, 1)}, chaingen.Owner(1).Pay(1000))
	ids := []chain.TxID{n.add(parent), n.add(child), n.add(payment(2, 50))}
	load(t, m, n, slices.Clone(ids)...)
	m.Reconcile(node.Listing{TxIDs: slices.Clone(ids), Node: "first"})
	for range 2 {
		m.Reconcile(node.Listing{Node: "second"})
		check(t, m.TestUnlisted(t.Context()))
	}
	slices.Sort(n.tested)
	if m.Len() != 2 || m.pool.Tx(ids[2]) != nil || !slices.Equal(n.tested, []int{1, 1, 2}) {
		t.Fatalf("%d are kept, after tests of %v", m.Len(), n.tested)
	}
	m.handover.movedAt = m.handover.movedAt.Add(-handoverTime)
	m.Reconcile(node.Listing{Node: "second"})
	if m.Len() != 0 {
		t.Error("the payments stayed for good")
	}
}

func TestBytesOutlastATransactionForAWhile(t *testing.T) {
	m, n := newMirror(t)
	gone := n.add(payment(0, 100))
	back := n.add(payment(1, 100))
	load(t, m, n, gone, back)
	load(t, m, n)
	load(t, m, n, back)
	for _, c := range []struct {
		after time.Duration
		kept  bool
	}{{grace - time.Minute, true}, {grace + time.Minute, false}} {
		check(t, m.expire(time.Now().Add(c.after)))
		goneRaw, err := m.db.Get(gone)
		check(t, err)
		backRaw, err := m.db.Get(back)
		check(t, err)
		if (goneRaw != nil) != c.kept || backRaw == nil {
			t.Errorf("after %s: %d and %d bytes", c.after, len(goneRaw), len(backRaw))
		}
	}
}

func allocatedBy(work func()) size.Bytes {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return size.Bytes(after.TotalAlloc - before.TotalAlloc)
}

// A copy of the child for each of its inputs would take 128 MB.
func TestMiningParentsCopiesTheirChildOnce(t *testing.T) {
	const inputs = 2000
	for _, parents := range []int{1, inputs} {
		m, n := newMirror(t)
		var ids []chain.TxID
		var mined []*wire.MsgTx
		var coins []chaingen.Coin
		for i := range parents {
			parent := payment(uint32(i), 0)
			parent.TxOut = slices.Repeat([]*wire.TxOut{chaingen.Owner(1).Pay(100)}, inputs/parents)
			hash := parent.TxHash()
			for index := range parent.TxOut {
				coins = append(coins, chaingen.Coin{OutPoint: wire.OutPoint{Hash: hash, Index: uint32(index)}})
			}
			mined = append(mined, parent)
			ids = append(ids, n.add(parent))
		}
		child := n.add(chaingen.Spend(coins, chaingen.Owner(2).Pay(100)))
		before := load(t, m, n, append(ids, child)...)
		var block chain.Block
		check(t, block.Parse(chaingen.Bytes(chaingen.Mine(&chaingen.Genesis().Header, 1, 0, 0, mined))))

		allocated := allocatedBy(func() { m.Connected(&block) })
		if allocated > 4*size.MiB {
			t.Errorf("mining %d parents allocated %s", parents, allocated)
		}
		after, touched := m.Snapshot()
		if after.Len() != 1 || after.Tx(child).Height() != 0 || before.Tx(child).Height() != -1 {
			t.Errorf("mining %d parents left %d transactions, or the wrong heights", parents, after.Len())
		}
		payee := n.key.Script(chain.HashScript(chaingen.Owner(2).Script()))
		if !slices.Contains(touched, payee) {
			t.Error("the child's payee is not told of its new height")
		}
	}
}

// BenchmarkFullMempool reports the heap that 300,000 mainnet-shaped transactions keep.
func BenchmarkFullMempool(b *testing.B) {
	for b.Loop() {
		m, n := newMirror(b)
		var ids []chain.TxID
		for block := range chaingen.Generate(chaingen.Shape{Txs: 300_000, TxsPerBlock: 2000}) {
			for _, tx := range block.Transactions[1:] {
				ids = append(ids, n.add(tx))
			}
		}
		before := rigtest.LiveHeap()
		snap := load(b, m, n, ids...)
		b.ReportMetric((rigtest.LiveHeap()-before)/1e6, "MB")
		b.ReportMetric(float64(snap.Len()), "txs")
		runtime.KeepAlive([]any{m, n, ids})
	}
}
