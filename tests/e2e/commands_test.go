package e2e_test

import (
	"strings"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestStatusAndQuery(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	blocks = extend(blocks, 0, payment)
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	s := newServer(t, &node.RPC, "--http.password", "secret", "--node.blocks-dir=")
	address := addressOf(t, &node.RPC, 5000)
	s.says(false, "status", "start `electrod serve`")
	s.says(false, "query "+address, "start `electrod serve`")

	s.serve()
	check(t, s.dial().Call(nil, "server.version", "\x1b[2Jwallet", "1.4"))
	s.says(true, "status", "regtest, ready", "serving, at block 208", "blocks over RPC", `1 × "\x1b[2Jwallet"`, s.TLS+":s")
	s.says(true, "status --json", `"ready": true`, `"height": 208`)
	s.says(false, "status --http.password wrong", "401")
	coin := "Coins: 1 block 208 " + payment.TxHash().String() + ":0 49.99999000 BTC"
	s.says(true, "query "+address, "Confirmed 49.99999000 BTC", coin, "Transactions: 1")
	s.says(true, "query --listen.tcp= blockchain.block.header 7", `"`+hexOfWire(&blocks[7].Header)+`"`)
	s.says(true, "query -- blockchain.scripthash.get_history "+strings.Repeat("1", 64)+" 0 -1", "[]")
	s.says(false, "query blockchain.block.header 999", "height 999 is not in the chain")
	s.says(false, "query 1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa", "not a regtest address")

	node.Stop()
	s.awaitLog("cannot be reached")
	s.says(false, "status", "not ready: the node at "+node.URL()+" cannot be reached")
	status, body := s.get("/readyz")
	if status != 503 || body != "not ready\n" {
		t.Errorf("/readyz without the password: %d %s", status, body)
	}
}
