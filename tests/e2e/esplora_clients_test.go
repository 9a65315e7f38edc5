package e2e_test

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestMempoolJSAgreesWithTheNode(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	dir := buildClient(t, "npm", "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts")
	blocks := smallChain()
	first, mined := pay(coinbaseCoin(t, blocks, 22), 7000, 500), pay(coinbaseCoin(t, blocks, 21), 7000, 700)
	blocks = extend(extend(blocks, 0, first), 0, mined)
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	waiting := pay(coinbaseCoin(t, blocks, 20), 7000, 1000)
	check(t, node.Send(t.Context(), waiting))
	s := serve(t, &node.RPC)

	tip := blocks[len(blocks)-1]
	txid, hash, height := mined.TxHash().String(), tip.BlockHash().String(), len(blocks)-1
	var proof string
	check(t, node.Call(t.Context(), &proof, "gettxoutproof", []string{txid}, hash))
	var pool struct{ Bytes int }
	check(t, node.Call(t.Context(), &pool, "getmempoolinfo"))
	answers := gjson.ParseBytes(output(t, exec.CommandContext(rigtest.Context(t), "node", filepath.Join(dir, "esplora.js"),
		s.HTTP, addressOf(t, &node.RPC, 7000), txid, hash, fmt.Sprint(height))))
	for path, want := range map[string]any{
		"getAddress.chain_stats.funded_txo_sum": first.TxOut[0].Value + mined.TxOut[0].Value,
		"getAddressTxs.#":                       3,
		"getAddressTxsChain.0.txid":             txid,
		"getAddressTxsMempool.0.txid":           waiting.TxHash(),
		"getAddressTxsUtxo.#":                   3,
		"afterTxid.#.txid":                      fmt.Sprintf(`["%s"]`, first.TxHash()),
		"getBlockStatus.in_best_chain":          true,
		"getBlockTxs.1.fee":                     700,
		"getBlockTxids.1":                       txid,
		"getBlockTxid":                          txid,
		"getBlockHeader":                        hexOfWire(&tip.Header),
		"getBlockHeight":                        hash,
		"getBlocksTipHeight":                    height,
		"getBlocksTipHash":                      hash,
		"getFeesRecommended.@keys.#":            5,
		"getMempool.vsize":                      pool.Bytes,
		"getMempool.total_fee":                  1000,
		"getMempoolTxids.0":                     waiting.TxHash(),
		"getMempoolRecent.0.value":              waiting.TxOut[0].Value,
		"getTx.fee":                             700,
		"getTxStatus.block_hash":                hash,
		"getTxHex":                              hexOfWire(mined),
		"getTxMerkleBlockProof":                 proof,
		"getTxMerkleProof.merkle.0":             tip.Transactions[0].TxHash(),
		"getTxOutspend.spent":                   false,
		"getTxOutspends.#":                      1,
	} {
		if got := answers.Get(path).String(); got != fmt.Sprint(want) {
			t.Errorf("%s is %s, want %v", path, got, want)
		}
	}
}

func TestLDKFollowsAConfirmationAndAReorg(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	client := filepath.Join(buildClient(t, "ldk", "cargo", "build", "--quiet"), "target", "debug", "ldk-client")
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	s := serve(t, &node.RPC)
	payment, other := pay(coinbaseCoin(t, blocks, 20), 7000, 1000), pay(coinbaseCoin(t, blocks, 21), 7001, 1000)
	check(t, node.Send(t.Context(), payment))

	syncs := map[string]func() string{}
	for _, url := range []string{"http://" + s.HTTP + "/api", "tcp://" + s.TCP} {
		cmd := exec.CommandContext(rigtest.Context(t), client, url, hexOfWire(payment))
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		check(t, cmd.Start())
		t.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
		lines := bufio.NewScanner(out)
		syncs[url] = func() string {
			_, _ = fmt.Fprintln(in)
			lines.Scan()
			return lines.Text()
		}
	}
	expect := func(format string, args ...any) {
		t.Helper()
		s.reach(truth(t, &node.RPC, blocks))
		for url, sync := range syncs {
			if got, want := sync(), fmt.Sprintf(format, args...); got != want {
				t.Errorf("over %s LDK believes %q, want %q", url, got, want)
			}
		}
	}
	expect("tip 207, unconfirmed")
	confirmed := mine(t, &node.RPC, blocks, payment)
	expect("tip 208, in 208 %s at 1", confirmed[208].BlockHash())
	fork := extend(extend(blocks, 1), 1)
	rigtest.Submit(t, &node.RPC, fork[208:]...)
	expect("tip 209, unconfirmed")
	fork = mine(t, &node.RPC, fork, other, payment)
	expect("tip 210, in 210 %s at 2", fork[210].BlockHash())
}
