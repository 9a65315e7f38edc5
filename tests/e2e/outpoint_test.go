package e2e_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// outpointStatuses works out every output's status from the blocks and the mempool alone.
func outpointStatuses(m *model.Model) map[wire.OutPoint]string {
	heights := map[*wire.MsgTx]int{}
	for height, block := range m.Blocks {
		for _, tx := range block.Transactions {
			heights[tx] = height
		}
	}
	for _, tx := range m.Mempool {
		heights[tx] = 0
		for _, in := range tx.TxIn {
			if slices.ContainsFunc(m.Mempool, func(p *wire.MsgTx) bool { return p.TxHash() == in.PreviousOutPoint.Hash }) {
				heights[tx] = -1
			}
		}
	}
	spends := map[wire.OutPoint]string{}
	for tx, height := range heights {
		for _, in := range tx.TxIn {
			spends[in.PreviousOutPoint] = fmt.Sprintf(`,"spender_txhash":%q,"spender_height":%d`, tx.TxID(), height)
		}
	}
	statuses := map[wire.OutPoint]string{}
	for tx, height := range heights {
		for i := range tx.TxOut {
			out := wire.OutPoint{Hash: tx.TxHash(), Index: uint32(i)}
			statuses[out] = fmt.Sprintf(`{"funder_height":%d%s}`, height, spends[out])
		}
	}
	return statuses
}

// outpointWatcher subscribes, and afterwards only listens.
type outpointWatcher struct {
	*rig.Client
	t    *testing.T
	told map[wire.OutPoint]string
}

func (s server) watchOutpoints() *outpointWatcher {
	w := &outpointWatcher{s.dial(), s.t, map[wire.OutPoint]string{}}
	check(s.t, w.Call(nil, "server.version", "test", "1.7"))
	return w
}

func (w *outpointWatcher) subscribe(tx *wire.MsgTx) {
	for i, output := range tx.TxOut {
		out := wire.OutPoint{Hash: tx.TxHash(), Index: uint32(i)}
		if w.told[out] == "" {
			var status json.RawMessage
			check(w.t, w.Call(&status, "blockchain.outpoint.subscribe", tx.TxID(), i, hex.EncodeToString(output.PkScript)))
			w.told[out] = string(status)
		}
	}
}

func (w *outpointWatcher) matches(m *model.Model) error {
	check(w.t, w.Call(nil, "server.donation_address"))
	for _, n := range w.Heard() {
		var txid string
		check(w.t, json.Unmarshal(n.Params[0], &txid))
		out, err := wire.NewOutPointFromString(txid + ":" + string(n.Params[1]))
		check(w.t, err)
		w.told[*out] = string(n.Params[2])
	}
	statuses := outpointStatuses(m)
	for out := range maps.Keys(w.told) {
		want, exists := statuses[out]
		if !exists {
			want = "{}"
		}
		if w.told[out] != want {
			return fmt.Errorf("%s was left at %s, not %s", out, w.told[out], want)
		}
	}
	return nil
}

// TRIAL_STEPS sets how many.
func TestOutpointsFollowTheModel(t *testing.T) {
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, nil)
	walk := rigtest.NewWalk(t, &node.RPC, 1)
	s := serve(t, &node.RPC, "--index.undo-blocks", "3")
	steady := s.watchOutpoints()
	subscribeToAll := func(w *outpointWatcher) {
		for _, tx := range append(allTxs(walk.Blocks), walk.Mempool...) {
			w.subscribe(tx)
		}
	}
	moves := walk.Moves()
	for step := range rigtest.Scale(t, "TRIAL_STEPS", 30) {
		subscribeToAll(steady)
		moves[[]int{0, 0, 0, 1, 2, 0, 0, 2, 3}[walk.Rand.IntN(9)]].Do()
		s.reach(walk.Model, walk.Scripts...)
		check(t, steady.matches(walk.Model))
		if step%20 == 19 {
			newcomer := s.watchOutpoints()
			subscribeToAll(newcomer)
			check(t, newcomer.matches(walk.Model))
			newcomer.Close()
		}
	}
}

func (s server) expectResult(c *rig.Client, want, method string, params ...any) {
	s.t.Helper()
	var got json.RawMessage
	err := c.Call(&got, method, params...)
	if string(got) != want && (err == nil || lacks("", err.Error(), []string{want}) != nil) {
		s.t.Errorf("%s%v: got %s and %v, want %s", method, params, got, err, want)
	}
}

func TestOutpointsAtTheirEdges(t *testing.T) {
	t.Parallel()
	const owner chaingen.Owner = 5000
	blocks := smallChain()
	node := rigtest.Bitcoind(t, prunable(), blocks)
	s := serve(t, &node.RPC, "--index.tx-cache", "off")
	coins := coinbaseCoin(t, blocks, 20)
	rest := chaingen.Owner(5001).Pay(coins[0].Value - 300_000)
	funder := chaingen.Spend(coins, owner.Pay(100_000), owner.Pay(100_000), wire.NewTxOut(0, []byte{0x6a}), rest)
	spend := func(index int, fee int64) *wire.MsgTx {
		tx := pay([]chaingen.Coin{chaingen.CoinOf(funder, 0, owner)}, 1, 1000)
		tx.TxIn[0].PreviousOutPoint.Index = uint32(index)
		tx.TxOut[0].Value -= fee
		return tx
	}
	w := s.watchOutpoints()
	w.subscribe(funder) // before it exists
	follows := func(mempool ...*wire.MsgTx) {
		t.Helper()
		for _, tx := range mempool {
			check(t, node.Send(t.Context(), tx))
		}
		m := truth(t, &node.RPC, blocks)
		s.await(func() error { return w.matches(m) })
	}
	follows()
	follows(funder)
	follows(spend(0, 0))
	follows(spend(0, 5000)) // a replaced spender
	blocks = mine(t, &node.RPC, blocks, funder)
	follows() // from -1 to 0
	last := pay([]chaingen.Coin{chaingen.CoinOf(funder, 3, 5001)}, 1, 1000)
	blocks = mine(t, &node.RPC, blocks, spend(1, 0), last)
	follows()
	blocks = mine(t, &node.RPC, blocks, spend(0, 5000))
	follows()

	const getStatus = "blockchain.outpoint.get_status"
	c := s.dial()
	want := outpointStatuses(rigtest.Model(t, blocks))
	hintOf := func(o chaingen.Owner) string { return hex.EncodeToString(o.Script()) }
	for _, wrongHint := range []string{hintOf(5001), hintOf(1), "6a", ""} {
		s.expectResult(c, want[wire.OutPoint{Hash: funder.TxHash(), Index: 1}], getStatus, funder.TxID(), 1, wrongHint)
	}
	s.expectResult(c, "{}", getStatus, funder.TxID(), 4, hintOf(5001))
	s.expectResult(c, "spk_hint must be given", getStatus, funder.TxID(), 0)
	s.expectResult(w.Client, "true", "blockchain.outpoint.unsubscribe", funder.TxID(), 0)
	s.expectResult(w.Client, "false", "blockchain.outpoint.unsubscribe", funder.TxID(), 0)

	paid := len(blocks)
	blocks = bury(blocks)
	rigtest.Submit(t, &node.RPC, blocks[paid:]...)
	s.reach(rigtest.Model(t, blocks))
	s.stop()
	prune(t, &node.RPC, paid)
	s.serve()
	c = s.dial()
	for _, index := range []int{0, 1, 2, 3, 99} { // of which the hint's one later spend fits only 3
		s.expectResult(c, "pruned", getStatus, funder.TxID(), index, hintOf(5001))
	}
}

// The spend skips the mempool, so the index has to be searched for it.
func TestAnOutpointsSubscriberHearsOfItsSpend(t *testing.T) {
	t.Parallel()
	const owner chaingen.Owner = 5000
	for name, otherSpends := range map[string]int{"of a busy script": 2001, "whose funder is pruned": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			blocks := smallChain()
			outputs := slices.Repeat([]*wire.TxOut{owner.Pay(10_000)}, otherSpends+1)
			funder := chaingen.Spend(coinbaseCoin(t, blocks, 20), outputs...)
			var spends []*wire.MsgTx
			for i := range outputs {
				spends = append(spends, pay([]chaingen.Coin{chaingen.CoinOf(funder, chain.OutIndex(i), owner)}, 1, 1000))
			}
			fundedAt := len(blocks)
			blocks = extend(extend(blocks, 0, funder), 0, spends[1:]...)
			if otherSpends == 1 {
				blocks = bury(blocks)
			}
			node := rigtest.Bitcoind(t, prunable(), blocks)
			s := serve(t, &node.RPC)
			if otherSpends == 1 {
				prune(t, &node.RPC, fundedAt+1)
			}

			w := s.watchOutpoints()
			script := hex.EncodeToString(owner.Script())
			unspent := fmt.Sprintf(`{"funder_height":%d}`, fundedAt)
			s.expectResult(w.Client, unspent, "blockchain.outpoint.subscribe", funder.TxID(), 0, script)
			w.told[wire.OutPoint{Hash: funder.TxHash()}] = unspent
			m := rigtest.Model(t, mine(t, &node.RPC, blocks, spends[0]))
			s.await(func() error { return w.matches(m) })
			spent := outpointStatuses(m)[wire.OutPoint{Hash: funder.TxHash()}]
			s.expectResult(s.dial(), spent, "blockchain.outpoint.get_status", funder.TxID(), 0, script)
		})
	}
}

func TestAReorgToTheSameHeightIsToldFrom17On(t *testing.T) {
	t.Parallel()
	const owner chaingen.Owner = 5000
	fork := smallChain()
	payment := pay(coinbaseCoin(t, fork, 20), owner, 1000)
	blocks := extend(fork, 0, payment)
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	s := serve(t, &node.RPC)
	old := s.subscribe(scriptOf(owner))
	modern := &listener{Client: s.watchOutpoints().Client, server: s}
	script := hex.EncodeToString(owner.Script())
	check(t, modern.Call(nil, "blockchain.headers.subscribe"))
	check(t, modern.Call(nil, "blockchain.scriptpubkey.subscribe", script))
	check(t, modern.Call(nil, "blockchain.outpoint.subscribe", payment.TxID(), 0, script))

	blocks = extend(fork, 1, payment)
	rigtest.Submit(t, &node.RPC, blocks[len(fork)])
	check(t, node.Call(t.Context(), nil, "preciousblock", blocks[len(fork)].BlockHash().String()))
	m := rigtest.Model(t, blocks)
	outpoint := fmt.Sprintf(`[%q,0,{"funder_height":%d}]`, payment.TxID(), m.Height())
	modern.expect(tipNotice(m), statusNotice(m, scriptOf(owner)), outpoint)
	old.expect(tipNotice(m))
}

func TestAnOutpointsNoticeWaitsForTheNode(t *testing.T) {
	t.Parallel()
	const owner chaingen.Owner = 5000
	blocks := smallChain()
	funder := chaingen.Spend(coinbaseCoin(t, blocks, 20), owner.Pay(10_000), owner.Pay(10_000))
	blocks = extend(blocks, 0, funder)
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-txindex"}}, blocks)
	proxy := startProxy(t, node)
	s := serve(t, &proxy.RPC)
	w := s.watchOutpoints()
	w.subscribe(funder)

	var refused atomic.Bool
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, "getrawtransaction") && !refused.Swap(true) {
			http.Error(w, "Request rejected due to shutdown", http.StatusServiceUnavailable)
			return
		}
		node.ServeHTTP(w, r)
	})
	spend := pay([]chaingen.Coin{chaingen.CoinOf(funder, 1, owner)}, 1, 1000)
	m := rigtest.Model(t, mine(t, &node.RPC, blocks, spend))
	s.await(func() error { return w.matches(m) })
	if !refused.Load() {
		t.Error("the node was never away")
	}
}
