package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestALargeBurnIsRefused(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	burn := func(height int, value int64) *wire.MsgTx {
		tx := pay(coinbaseCoin(t, blocks, height), 1, 100_000)
		coins := coinbaseCoin(t, blocks, height)
		return chaingen.Spend(coins, tx.TxOut[0], wire.NewTxOut(value, []byte{0x6a, 1, 0}))
	}
	const broadcast = "blockchain.transaction.broadcast"
	refusal := []string{"over 10000 satoshis", "broadcast.max_burn"}

	c := serve(t, &node.RPC).dial()
	large := hexOfWire(burn(21, 10_001))
	check(t, c.Call(nil, broadcast, hexOfWire(burn(20, 10_000))))
	check(t, lacks("the refusal", fmt.Sprint(c.Call(nil, broadcast, large)), refusal))
	check(t, lacks("the refusal", fmt.Sprint(c.Call(nil, broadcast+"_package", []string{large})), refusal))
	check(t, serve(t, &node.RPC, "--broadcast.max-burn", "10001").dial().Call(nil, broadcast, large))
}

// Only Core 31 and later have private broadcast, so the proxy plays that part.
func TestAPackageIsNotAnnouncedByANodeThatBroadcastsPrivately(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	proxy := startProxy(t, node)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		switch {
		case strings.Contains(text, "getprivatebroadcastinfo"):
			_, _ = io.WriteString(w, `{"result":{"transactions":[]},"id":0}`)
		case strings.Contains(text, "getnetworkinfo"):
			_, _ = io.WriteString(w, `{"result":{"version":310000,"networks":[{"name":"onion","reachable":true}]},"id":0}`)
		default:
			node.ServeHTTP(w, r)
		}
	})
	parent := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	child := pay([]chaingen.Coin{chaingen.CoinOf(parent, 0, 5000)}, 1, 1000)
	send := func(args ...string) error {
		txs := []string{hexOfWire(parent), hexOfWire(child)}
		return serve(t, &proxy.RPC, args...).dial().Call(nil, "blockchain.transaction.broadcast_package", txs)
	}
	check(t, lacks("the refusal", fmt.Sprint(send()), []string{"broadcast.public_packages"}))
	if held := askNode(t, &node.RPC, "getmempoolinfo").Get("size").Int(); held != 0 {
		t.Errorf("the node has %d transactions", held)
	}
	check(t, send("--broadcast.public-packages=true"))
}
