package e2e_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func addressOf(t *testing.T, node *rig.RPC, owner chaingen.Owner) string {
	var described struct{ Address string }
	check(t, node.Call(t.Context(), &described, "decodescript", fmt.Sprintf("%x", owner.Script())))
	return described.Address
}

func TestBDKsEsploraClient(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	client := filepath.Join(buildClient(t, "bdk", "cargo", "build", "--quiet"), "target", "debug", "esplora")
	blocks := smallChain()
	owner := chaingen.Owner(2)
	s := serve(t, &rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks).RPC)
	payment := pay(coinbaseCoin(t, blocks, 20), owner, 1000)
	var report struct {
		Sent, Tip string
		History   []struct {
			TxID             string
			Height, Fee, Pos int
			Spenders, Merkle []string
		}
	}
	api := "http://" + s.HTTP + "/api"
	script := fmt.Sprintf("%x", owner.Script())
	printed := output(t, exec.CommandContext(rigtest.Context(t), client, api, script, hexOfWire(payment)))
	check(t, json.Unmarshal(printed, &report))

	m := rigtest.Model(t, blocks, payment)
	txs := map[string]*wire.MsgTx{}
	spenders := map[string]string{}
	for _, block := range append(blocks, &wire.MsgBlock{Transactions: m.Mempool}) {
		for _, tx := range block.Transactions {
			txs[tx.TxHash().String()] = tx
			for _, in := range tx.TxIn {
				spenders[in.PreviousOutPoint.String()] = tx.TxHash().String()
			}
		}
	}
	want := m.Answers(scriptOf(owner)).History
	sent := report.Sent == payment.TxHash().String()
	atTip := report.Tip == m.Tip().BlockHash().String()
	if !sent || !atTip || len(report.History) != len(want) || len(want) <= 26 {
		t.Fatalf("sent %s, tip %s, %d transactions of %d", report.Sent, report.Tip, len(report.History), len(want))
	}
	for i, got := range report.History {
		fee := 0 // generated transactions pay none
		if got.TxID == report.Sent {
			fee = 1000
		}
		proved := true
		if got.Height > 0 {
			root := rigtest.Climb(t, txs[got.TxID].TxHash(), got.Pos, got.Merkle)
			proved = root == blocks[got.Height].Header.MerkleRoot
		}
		if got.TxID != want[i].TxHash || got.Height != want[i].Height || got.Fee != fee || !proved {
			t.Errorf("entry %d: %+v, want %+v", i, got, want[i])
		}
		for index, spender := range got.Spenders {
			out := fmt.Sprint(got.TxID, ":", index)
			if spender != spenders[out] {
				t.Errorf("%s is spent by %q, want %q", out, spender, spenders[out])
			}
		}
	}
}

func TestEsploraRoutesAgreeWithTheNode(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	tooManyCoins := slices.Repeat([]*wire.TxOut{chaingen.Owner(6000).Pay(1000)}, 5001)
	deep := chaingen.Spend(coinbaseCoin(t, blocks, 21), tooManyCoins...)
	blocks = extend(blocks, 0, deep)
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks)
	payment := pay(coinbaseCoin(t, blocks, 20), 3, 1000)
	check(t, node.Send(t.Context(), payment))
	s := serve(t, &node.RPC)
	address := addressOf(t, &node.RPC, 3)
	answers := rigtest.Model(t, blocks, payment).Answers(scriptOf(3))
	get := func(path string) gjson.Result {
		t.Helper()
		status, body := s.get("/api" + path)
		if status != http.StatusOK {
			t.Fatalf("%s: %d %s", path, status, body)
		}
		return gjson.Parse(body)
	}

	hash := blocks[110].BlockHash().String()
	var raw json.RawMessage
	check(t, node.Call(t.Context(), &raw, "getblock", hash))
	theirs := gjson.ParseBytes(raw)
	ours := get("/blocks/112").Get("2")
	for field, nodeField := range map[string]string{
		"id": "hash", "height": "height", "version": "version", "timestamp": "time", "mediantime": "mediantime",
		"nonce": "nonce", "merkle_root": "merkleroot", "tx_count": "nTx", "size": "size", "weight": "weight",
		"previousblockhash": "previousblockhash",
	} {
		if ours.Get(field).Raw != theirs.Get(nodeField).Raw {
			t.Errorf("%s is %s, want %s", field, ours.Get(field), theirs.Get(nodeField))
		}
	}
	difficultyError := math.Abs(ours.Get("difficulty").Num/theirs.Get("difficulty").Num - 1)
	sameTxids := get("/block/"+hash+"/txids").Raw == theirs.Get("tx").Raw
	sameNext := get("/block/"+hash+"/status").Get("next_best").Str == theirs.Get("nextblockhash").Str
	sameByHash := get("/block/"+hash).Raw == ours.Raw
	if difficultyError > 1e-9 || !sameTxids || !sameNext || !sameByHash {
		t.Errorf("block 110: %s", ours)
	}

	var coins []model.Unspent
	for _, coin := range get("/address/" + address + "/utxo").Array() {
		coins = append(coins, model.Unspent{
			Height: int(coin.Get("status.block_height").Int()),
			TxHash: coin.Get("txid").Str,
			TxPos:  uint32(coin.Get("vout").Int()),
			Value:  coin.Get("value").Int(),
		})
	}
	stats := get("/address/" + address)
	net := func(part string) int64 {
		return stats.Get(part+".funded_txo_sum").Int() - stats.Get(part+".spent_txo_sum").Int()
	}
	var funded int64
	for _, block := range blocks {
		for _, tx := range block.Transactions {
			for _, out := range tx.TxOut {
				if model.ScriptHash(out.PkScript) == scriptOf(3) {
					funded += out.Value
				}
			}
		}
	}
	balance := model.Balance{Confirmed: net("chain_stats"), Unconfirmed: net("mempool_stats")}
	sameFunded := stats.Get("chain_stats.funded_txo_sum").Int() == funded
	sameCount := int(stats.Get("chain_stats.tx_count").Int()) == len(answers.History)-1
	if !slices.Equal(coins, answers.Unspent) || balance != answers.Balance || !sameFunded || !sameCount {
		t.Errorf("coins %v; stats %s", coins, stats)
	}
	const outputFormat = `{"scriptpubkey":"%x","scriptpubkey_asm":"OP_0 OP_PUSHBYTES_32 %x",` +
		`"scriptpubkey_type":"v0_p2wsh","scriptpubkey_address":%q,"value":%d}`
	paid := payment.TxOut[0]
	wantOutput := fmt.Sprintf(outputFormat, paid.PkScript, paid.PkScript[2:], address, paid.Value)
	got := get("/address/" + address + "/txs/mempool").Get("0.vout.0").Raw
	if got != wantOutput {
		t.Errorf("got %s, want %s", got, wantOutput)
	}
	const spendsFormat = `[{"spent":true,"txid":"%s","vin":0,"status":{"confirmed":false}},{"spent":false}]`
	spends := get("/tx/" + blocks[20].Transactions[0].TxHash().String() + "/outspends").Raw
	if spends != fmt.Sprintf(spendsFormat, payment.TxHash()) {
		t.Errorf("outspends: %s", spends)
	}

	for path, want := range map[string]string{
		"/address/" + addressOf(t, &node.RPC, 6000) + "/utxo":     "400 this address has over 5000 coins",
		"/address/bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4/txs": "400 that is not a regtest address",
		"/address/" + address + "/txs/chain/" + hash:              "422 the last txid seen is no longer in the chain",
		"/tx/" + hash:                       "404 Transaction not found",
		"/tx/xyz/hex":                       "400 txid must be",
		"/block-height/9999":                "404 Block not found",
		"/block/" + scriptOf(1) + "/header": "404 Block not found",
		"/blocks/-1":                        "400 height must be",
	} {
		status, body := s.get("/api" + path)
		if !strings.HasPrefix(fmt.Sprint(status, " ", body), want) {
			t.Errorf("%s: %d %s, want %s", path, status, body, want)
		}
	}
}

func TestEsploraTotalsAnOldBusyAddressAndKeepsCachesShort(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	const owner chaingen.Owner = 5000
	blocks := smallChain()
	txs := manyPayments(coinbaseCoin(t, blocks, 20), owner, 2001)
	spend := pay([]chaingen.Coin{chaingen.CoinOf(txs[1], 0, owner)}, 1, 1000)
	paidAt := len(blocks)
	blocks = buryBy(extend(blocks, 0, append(txs, spend)...), 12)
	s := serve(t, &rigtest.Bitcoind(t, rig.NodeOptions{}, blocks).RPC)
	s.await(func() error {
		_, body := s.get("/api/address/" + chain.Regtest.Address(owner.Script()))
		return lacks("the totals", body, []string{`"tx_count":2002`, `"funded_txo_sum":18009000`, `"spent_txo_sum":9000`})
	})
	s.expectLogged("panic", 0)

	for path, want := range map[string]string{
		"/block/" + blocks[paidAt].BlockHash().String() + "/txids": "immutable",
		"/tx/" + spend.TxID() + "/status":                          "max-age=300",
		"/tx/" + spend.TxID() + "/merkle-proof":                    "max-age=300",
		"/tx/" + txs[1].TxID() + "/outspend/0":                     "max-age=300",
		fmt.Sprint("/block-height/", paidAt):                       "max-age=300",
		fmt.Sprint("/block-height/", len(blocks)-1):                "no-store",
	} {
		resp, err := http.Get("http://" + s.HTTP + "/api" + path)
		check(t, err)
		check(t, resp.Body.Close())
		if got := resp.Header.Get("Cache-Control"); !strings.HasSuffix(got, want) {
			t.Errorf("%s may be cached as %q, want %s", path, got, want)
		}
	}
}
