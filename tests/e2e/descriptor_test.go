package e2e_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/report"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func extendedKeys(t *testing.T, seed byte) (private, public string) {
	key, err := hdkeychain.NewMaster(bytes.Repeat([]byte{seed}, 32), &chaincfg.RegressionNetParams)
	check(t, err)
	neutered, err := key.Neuter()
	check(t, err)
	return key.String(), neutered.String()
}

func askNode(t *testing.T, node *rig.RPC, method string, params ...any) gjson.Result {
	t.Helper()
	var raw json.RawMessage
	check(t, node.Call(t.Context(), &raw, method, params...))
	return gjson.ParseBytes(raw)
}

func withChecksum(t *testing.T, node *rig.RPC, descriptor string) string {
	return descriptor + "#" + askNode(t, node, "getdescriptorinfo", descriptor).Get("checksum").Str
}

// derived has the node give a descriptor's addresses up to last.
func derived(t *testing.T, node *rig.RPC, descriptor string, last int) []gjson.Result {
	return askNode(t, node, "deriveaddresses", withChecksum(t, node, descriptor), last).Array()
}

func outputTo(t *testing.T, node *rig.RPC, address gjson.Result, value int64) *wire.TxOut {
	script, err := hex.DecodeString(askNode(t, node, "validateaddress", address.Str).Get("scriptPubKey").Str)
	check(t, err)
	return wire.NewTxOut(value, script)
}

func (s server) lookUp(options, text string) (status int, body string) {
	s.t.Helper()
	resp, err := http.Post("http://"+s.HTTP+"/api/lookup?"+options, "text/plain", strings.NewReader(text))
	check(s.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return resp.StatusCode, string(reply)
}

func (s server) holdings(options, text string) *report.Holdings {
	s.t.Helper()
	status, body := s.lookUp(options, text)
	var found report.Report
	if json.Unmarshal([]byte(body), &found) != nil || found.Holdings == nil {
		s.t.Fatalf("%s: %d %s", text, status, body)
	}
	return found.Holdings
}

func satoshis(btc gjson.Result) int64 { return int64(math.Round(btc.Num * 1e8)) }

// Each wallet is paid across gaps, and spends with change: once in a block, and once in the mempool.
func TestEveryKindOfDescriptorEqualsTheNodesWallet(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := &rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true, Args: []string{"-disablewallet=0", "-keypool=60"}}, blocks).RPC
	s := serve(t, node, "--log.level", "debug")
	stranger := addressOf(t, node, 7000)
	for i, c := range []struct{ kind, addressType string }{
		{"pkh(A)", "legacy"}, {"wpkh([01020304/84h/1h/0h]A)", "bech32"}, {"sh(wpkh(A))", "p2sh-segwit"},
		{"tr(A)", "bech32m"}, {"wsh(sortedmulti(2,A,B))", "bech32"}, {"sh(multi(1,B,A))", "legacy"},
		{"sh(wsh(sortedmulti(2,B,A)))", "p2sh-segwit"},
	} {
		kind := c.kind
		privateA, publicA := extendedKeys(t, byte(2*i+1))
		privateB, publicB := extendedKeys(t, byte(2*i+2))
		spell := func(a, b, path string) string { return strings.NewReplacer("A", a+path, "B", b+path).Replace(kind) }
		name := fmt.Sprint("wallet", i)
		askNode(t, node, "createwallet", name, false, true)
		askNode(t, node, "importdescriptors", []map[string]any{
			{"desc": withChecksum(t, node, spell(privateA, privateB, "/0/*")), "timestamp": 0, "active": true},
			{"desc": withChecksum(t, node, spell(privateA, privateB, "/1/*")), "timestamp": 0, "active": true, "internal": true},
		})
		addresses := derived(t, node, spell(publicA, publicB, "/0/*"), 41)
		blocks = mine(t, node, blocks, chaingen.Spend(coinbaseCoin(t, blocks, 20+i),
			outputTo(t, node, addresses[0], 1e8), outputTo(t, node, addresses[20], 2e8), outputTo(t, node, addresses[40], 4e8)))
		spend := func(btc float64) {
			askNode(t, node, "syncwithvalidationinterfacequeue")
			askNode(t, node, "send", map[string]any{stranger: btc}, nil, nil, 2, map[string]any{"change_type": c.addressType})
		}
		spend(0.5)
		mempool, err := node.Mempool(t.Context())
		check(t, err)
		blocks = mine(t, node, blocks, mempool...)
		spend(1.25)
		s.reach(truth(t, node, blocks))

		var want, got []string
		for _, coin := range askNode(t, node, "listunspent", 0).Array() {
			value := satoshis(coin.Get("amount"))
			want = append(want, fmt.Sprint(coin.Get("txid"), coin.Get("vout"), coin.Get("address"), value))
		}
		descriptor := withChecksum(t, node, spell(publicA, publicB, "/<0;1>/*"))
		found := s.holdings("", descriptor)
		for _, coin := range found.Coins {
			got = append(got, fmt.Sprintf("%s %d %s %d", coin.TxID, coin.Index, coin.Address, coin.Value))
		}
		slices.Sort(want)
		slices.Sort(got)
		balance := satoshis(askNode(t, node, "getbalance"))
		if !slices.Equal(got, want) || int64(found.Balance.Confirmed+found.Balance.Unconfirmed) != balance {
			t.Errorf("%s: got %v and %v, want %v and %d", kind, got, found.Balance, want, balance)
		}
		for _, entry := range found.History {
			theirs := askNode(t, node, "gettransaction", entry.TxID.String())
			amount := satoshis(theirs.Get("amount")) + satoshis(theirs.Get("fee"))
			if int64(*entry.Amount) != amount || entry.Time != theirs.Get("blocktime").Int() {
				t.Errorf("%s: %s has %d at %d, want %s", kind, entry.TxID, *entry.Amount, entry.Time, theirs)
			}
		}
		if len(found.History) != 3 || int64(*found.History[2].Balance) != balance || found.Next[0] != addresses[41].Str {
			t.Errorf("%s: %+v", kind, found)
		}
		if next := s.holdings("gap=19", descriptor).Next; next[0] != addresses[1].Str {
			t.Errorf("%s: with a gap limit of 19 the next address is %s", kind, next)
		}
		exported := askNode(t, node, "listdescriptors").Raw
		s.says(true, "query --csv "+descriptor, "date_utc,height,txid,amount_btc,balance_btc", "7.00000000,7.00000000")
		if s.holdings("", exported).Stamp != found.Stamp || (i < 4 && s.holdings("", publicA).Balance != found.Balance) {
			t.Errorf("%s: the node's export, or the bare key, gives another wallet", kind)
		}
		status, refusal := s.lookUp("", spell(privateA, privateB, "/0/*"))
		if status != http.StatusBadRequest || !strings.Contains(refusal, "private") || strings.Contains(refusal, "tprv") {
			t.Errorf("%s: a private key gets %d %s", kind, status, refusal)
		}
		askNode(t, node, "unloadwallet", name)
		mempool, err = node.Mempool(t.Context())
		check(t, err)
		blocks = mine(t, node, blocks, mempool...)
	}
	s.expectLogged("tpub", 0)
	s.expectLogged("tprv", 0)
}

func TestWhatPeoplePasteIsUnderstoodOrExplained(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := &rigtest.Bitcoind(t, rig.NodeOptions{}, blocks).RPC
	s := serve(t, node)
	address := addressOf(t, node, 3)
	txid, hash := blocks[110].Transactions[1].TxHash().String(), blocks[110].BlockHash().String()
	_, public := extendedKeys(t, 1)
	found := `200 {"kind":"scripts","tip":207,"stamp":"` + s.holdings("", address).Stamp
	for text, want := range map[string]string{
		"bitcoin:" + address + "?amount=0.1":                  found,
		strings.ToUpper("bitcoin:" + address + "?amount=0.1"): found,
		"\u200b" + address + " \r\n":                          found,
		address[:4] + " " + address[4:8] + " " + address[8:]:  found,
		address + ", " + addressOf(t, node, 4):                `200 {"kind":"scripts"`,
		strings.ToUpper(txid):                                 `200 {"kind":"transaction"`,
		txid + ":0":                                           `200 {"kind":"transaction"`,
		hash:                                                  `"height":110`,
		" 110 ":                                               `"hash":"` + hash,
		public + "\r\n":                                       `200 {"kind":"wallet"`,
		"1,000":                                               "404 there is no block 1000",
		strings.Repeat("ab", 32):                              "404 no transaction or block",
		"bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4":          "mainnet",
		address[:20] + strings.ToUpper(address[20:]):          "mixes capitals",
		address[:len(address)-2] + "qq":                       "wrong or missing character",
		"   ":                                                 "400 give an address",
		"..":                                                  "400 that is not a regtest address",
		"wpkh(" + public + "/0/*)#aaaaaaaa":                   "checksum",
		"wpkh(" + public[:50] + "\n" + public[50:] + "/0/*)": "line break",
		strings.Repeat("abandon ", 11) + "about":             "private",
		strings.Repeat(address+" ", 2000):                    "413",
	} {
		status, body := s.lookUp("", text)
		if got := fmt.Sprint(status, " ", body); !strings.Contains(got, want) {
			t.Errorf("%.90q: got %.200s, want %s", text, got, want)
		}
	}
}
