package e2e_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestTheMethodsOf17AndOfFulcrum(t *testing.T) {
	t.Parallel()
	const owner, payee chaingen.Owner = 5000, 5001
	blocks := smallChain()
	mined := pay(coinbaseCoin(t, blocks, 20), owner, 1000)
	blocks = extend(blocks, 0, mined)
	height, tip := len(blocks)-1, blocks[len(blocks)-1]
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	s := serve(t, &node.RPC)
	c := &listener{Client: s.dial(), server: s}
	expect := func(want, method string, params ...any) {
		t.Helper()
		s.expectResult(c.Client, want, method, params...)
	}
	expect("null", "server.ping", 3)
	check(t, c.Call(nil, "server.version", "test", []string{"1.4", "1.8"}))
	expect(`{"data":"000"}`, "server.ping", 3, "abc")
	expect(`{"data":""}`, "server.ping")
	expect(`{"data":"`+strings.Repeat("0", 800_001)+`"}`, "server.ping", 800_001)
	expect("response too large", "server.ping", 1<<30)
	expect("data must be hexadecimal", "server.ping", 1, "0x0")
	var features map[string]any
	check(t, c.Call(&features, "server.features"))
	if features["hash_function"] != nil || features["protocol_max"] != "1.7" || features["silent_payments"] != nil {
		t.Errorf("the features are %v", features)
	}

	value := mined.TxOut[0].Value
	script := hex.EncodeToString(owner.Script())
	address := addressOf(t, &node.RPC, owner)
	entry := fmt.Sprintf(`[{"height":%d,"tx_hash":%q}]`, height, mined.TxID())
	coin := fmt.Sprintf(`[{"height":%d,"tx_hash":%q,"tx_pos":0,"value":%d}]`, height, mined.TxID(), value)
	balance := fmt.Sprintf(`{"confirmed":%d,"unconfirmed":0}`, value)
	header := fmt.Sprintf(`{"height":%d,"hex":%q}`, height, hexOfWire(&tip.Header))
	expect(balance, "blockchain.scriptpubkey.get_balance", script)
	expect(`{"history":`+entry+`}`, "blockchain.scriptpubkey.get_history", script)
	expect(`{"history":[]}`, "blockchain.scriptpubkey.get_mempool", script)
	expect(`{"utxos":`+coin+`}`, "blockchain.scriptpubkey.listunspent", script)
	expect("scriptpubkey must be hexadecimal", "blockchain.scriptpubkey.get_balance", "0")
	expect(entry, "blockchain.scripthash.get_history", scriptOf(owner))
	expect(balance, "blockchain.address.get_balance", address)
	expect(coin, "blockchain.address.listunspent", address)
	expect(`"`+scriptOf(owner)+`"`, "blockchain.address.get_scripthash", address)
	expect("address must be an address on regtest", "blockchain.address.get_balance", address[1:])
	expect(fmt.Sprintf(`{"block_hash":"%s","block_height":%d,"height":%[2]d,"tx_hash":%q}`,
		tip.BlockHash(), height, mined.TxID()), "blockchain.scripthash.get_first_use", scriptOf(owner))
	expect("null", "blockchain.scripthash.get_first_use", scriptOf(payee))
	expect(header, "blockchain.headers.get_tip")
	expect(header, "blockchain.header.get", height)
	expect(header, "blockchain.header.get", tip.BlockHash().String())
	expect(fmt.Sprintf(`{"block_hash":"%s","block_height":%d}`, tip.BlockHash(), height),
		"blockchain.transaction.get_confirmed_blockhash", mined.TxID())
	expect(fmt.Sprint(height), "blockchain.transaction.get_height", mined.TxID())
	expect(fmt.Sprintf(`{"value":%d,"scripthash":%q,"confirmed_height":%d}`, value, scriptOf(owner), height),
		"blockchain.utxo.get_info", mined.TxID(), 0)
	reply, err := c.Exchange(fmt.Appendf(nil,
		`{"id":1,"method":"blockchain.scriptpubkey.get_balance","params":{"spk":%q}}`, script))
	check(t, err)
	check(t, lacks("the reply", string(reply), []string{balance}))

	spend := pay([]chaingen.Coin{chaingen.CoinOf(mined, 0, owner)}, payee, 1000)
	verdict := fmt.Sprintf(`[{"txid":%q,"wtxid":"%s","allowed":`, spend.TxID(), spend.WitnessHash())
	expect(verdict+"true}]", "blockchain.transaction.testmempoolaccept", []string{hexOfWire(spend)})
	expect("[]", "mempool.recent")
	expect("No transaction matching", "blockchain.transaction.get_height", spend.TxID())
	expect("null", "blockchain.transaction.subscribe", spend.TxID())
	expect("null", "blockchain.scriptpubkey.subscribe", hex.EncodeToString(payee.Script()))
	check(t, node.Send(t.Context(), spend))
	c.expect(statusNotice(rigtest.Model(t, blocks, spend), scriptOf(payee)), fmt.Sprintf(`[%q,0]`, spend.TxID()))

	var inNode struct{ VSize int }
	check(t, node.Call(t.Context(), &inNode, "getmempoolentry", spend.TxID()))
	expect(fmt.Sprintf(`[{"txid":%q,"fee":1000,"vsize":%d}]`, spend.TxID(), inNode.VSize), "mempool.recent")
	expect("null", "blockchain.utxo.get_info", mined.TxID(), 0)
	expect(fmt.Sprintf(`{"value":%d,"scripthash":%q}`, value-1000, scriptOf(payee)),
		"blockchain.utxo.get_info", spend.TxID(), 0)
	expect("No confirmed transaction", "blockchain.transaction.get_confirmed_blockhash", spend.TxID())
	var refusal json.RawMessage
	check(t, c.Call(&refusal, "blockchain.transaction.testmempoolaccept", []string{hexOfWire(spend)}))
	check(t, lacks("the verdict", string(refusal), []string{verdict + `false,"reason":"txn-already-in-mempool`}))

	expect("false", "blockchain.scripthash.unsubscribe", scriptOf(payee))
	expect("true", "blockchain.scriptpubkey.unsubscribe", hex.EncodeToString(payee.Script()))
	mine(t, &node.RPC, blocks, spend)
	c.expect(fmt.Sprintf(`[%q,%d]`, spend.TxID(), height+1))
	expect("true", "blockchain.transaction.unsubscribe", spend.TxID())
}

func TestBTCRPCExplorerGetsABlockHashThatTheNodeTakes(t *testing.T) {
	t.Parallel()
	blocks := smallChain()[:120]
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	c := serve(t, &node.RPC).dial()
	txid := blocks[110].Transactions[1].TxID()
	var result any
	check(t, c.Call(nil, "server.version", "btc-rpc-explorer-v2", "1.4"))
	check(t, c.Call(&result, "blockchain.transaction.get_confirmed_blockhash", txid))
	check(t, node.Call(t.Context(), nil, "getrawtransaction", txid, 1, result))
}
