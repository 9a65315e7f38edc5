package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// manyPayments gives a transaction that splits a coin, and then payments of its parts to one owner.
func manyPayments(coins []chaingen.Coin, to chaingen.Owner, count int) []*wire.MsgTx {
	const payer chaingen.Owner = 1
	split := chaingen.Spend(coins, slices.Repeat([]*wire.TxOut{payer.Pay(10_000)}, count)...)
	txs := []*wire.MsgTx{split}
	for i := range count {
		txs = append(txs, pay([]chaingen.Coin{chaingen.CoinOf(split, chain.OutIndex(i), payer)}, to, 1000))
	}
	return txs
}

func expectPruned(t *testing.T, c *rig.Client, tx *wire.MsgTx) {
	t.Helper()
	check(t, lacks("the error", fmt.Sprint(getTx(c, tx)), []string{"pruned"}))
}

func TestATrustedWalletsTransactionsOutliveTheirBlocks(t *testing.T) {
	t.Parallel()
	const owner, stranger chaingen.Owner = 5000, 5001
	blocks := smallChain()
	node := rigtest.Bitcoind(t, prunable(), blocks)
	s := serve(t, &node.RPC, "--pruning.manage=true", "--limits.trusted=127.0.0.1", "--index.tx-cache", "1MiB")
	wallet := s.dial()
	check(t, wallet.Call(nil, "blockchain.scripthash.subscribe", scriptOf(owner)))
	wallet.Close()
	s.stop() // so the script has to be remembered
	s.serve()

	visitor := s.dialFrom(strangersIP)
	check(t, visitor.Call(nil, "blockchain.scripthash.subscribe", scriptOf(stranger)))
	owners := manyPayments(coinbaseCoin(t, blocks, 20), owner, 150)
	strangers := manyPayments(coinbaseCoin(t, blocks, 21), stranger, 2)
	paidAt := len(blocks)
	blocks = mine(t, &node.RPC, blocks, slices.Concat(owners, strangers)...)
	s.awaitHeight(paidAt)
	check(t, loadTxs(visitor, strangers))
	blocks = bury(blocks)
	rigtest.Submit(t, &node.RPC, blocks[paidAt+1:]...)
	s.awaitPruning(&node.RPC, paidAt)

	for _, cacheSize := range []string{"1MiB", "2MiB", "off"} {
		s.stop()
		s.Args = append(s.Args, "--index.tx-cache", cacheSize)
		s.serve()
		check(t, loadTxs(s.dial(), owners[1:]))
		expectPruned(t, s.dial(), strangers[1])
		expectPruned(t, s.dialFrom(strangersIP), owners[1])
	}

	// The manual's backup, put beside a copy of the index that never had it.
	s.stop()
	backup := t.TempDir()
	wallets := filepath.Join(s.DataDir, "wallets")
	check(t, os.CopyFS(backup, os.DirFS(wallets)))
	check(t, os.RemoveAll(wallets))
	s.serve()
	expectPruned(t, s.dial(), owners[1])
	s.stop()
	check(t, os.CopyFS(wallets, os.DirFS(backup)))
	s.serve()
	check(t, loadTxs(s.dial(), owners[1:]))
}

func TestALookupIsNotWrittenToDisk(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	spend := pay([]chaingen.Coin{chaingen.CoinOf(payment, 0, 5000)}, 1, 1000)
	blocks = extend(blocks, 0, payment, spend)
	for _, options := range []rig.NodeOptions{{}, prunable()} {
		node := rigtest.Bitcoind(t, options, blocks)
		s := serve(t, &node.RPC, "--node.blocks-dir=")
		if found := s.holdings("", addressOf(t, &node.RPC, 5000)); len(found.History) != 2 {
			t.Fatalf("%+v", found)
		}
		s.stop()
		for _, dir := range []string{s.DataDir, filepath.Join(s.DataDir, "wallets")} {
			if holds(t, dir, chaingen.Bytes(payment)) || holds(t, dir, chaingen.Bytes(spend)) {
				t.Errorf("%s has what was only looked up", dir)
			}
		}
	}
}

func TestWhatTheIndexAndTheNodesCoinsTellNeedsNoPrunedBlock(t *testing.T) {
	t.Parallel()
	const owner chaingen.Owner = 5000
	blocks := smallChain()
	old := chaingen.Spend(coinbaseCoin(t, blocks, 20), owner.Pay(100_000), owner.Pay(200_000))
	paidAt := len(blocks)
	blocks = bury(extend(blocks, 0, old))
	later := chaingen.Spend(coinbaseCoin(t, blocks, 21), owner.Pay(5000))
	blocks = extend(blocks, 0, later)
	node := rigtest.Bitcoind(t, prunable(), blocks)
	s := serve(t, &node.RPC)
	prune(t, &node.RPC, paidAt) // which electrod is not told of

	coin := []chaingen.Coin{chaingen.CoinOf(old, 1, owner)}
	spend := pay(coin, 1, 1000)
	check(t, node.Send(t.Context(), spend))
	s.reach(rigtest.Model(t, blocks, spend))
	s.expectPrevout(spend, coin[0])
	for index, want := range []string{`{"spent":false}`, `{"spent":true,"txid":"` + spend.TxID()} {
		_, body := s.get(fmt.Sprintf("/api/tx/%s/outspend/%d", old.TxID(), index))
		check(t, lacks("the outspend", body, []string{want}))
	}
	var info struct{ Value chain.Amount }
	check(t, s.dial().Call(&info, "blockchain.utxo.get_info", old.TxID(), 0))
	if info.Value != 100_000 {
		t.Errorf("the coin has %d", info.Value)
	}

	_, body := s.lookUp("", addressOf(t, &node.RPC, owner))
	amount := gjson.Get(body, fmt.Sprintf(`history.#(txid==%q).amount`, later.TxID()))
	if amount.Int() != 5000 {
		t.Errorf("the later payment has the amount %q: %s", amount.Raw, body)
	}
}
