package node

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

var check = rigtest.Check

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newClient(t *testing.T, o Options) *Client {
	if o.Network == nil {
		o.Network = chain.Regtest
	}
	if o.Timeout == 0 {
		o.Timeout = rigtest.Patience
	}
	c := New(o)
	t.Cleanup(c.Close)
	return c
}

func clientOf(t *testing.T, node *rig.RPC) *Client {
	return newClient(t, Options{URL: node.URL(), CookieFiles: []string{node.CookieFile}})
}

func startProxy(t *testing.T, node *rig.Node) *rig.Proxy {
	proxy := rig.StartProxy(&node.RPC)
	t.Cleanup(proxy.Close)
	return proxy
}

func startFake(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// replying is a node that answers everything with body.
func replying(t *testing.T, body string) *Client {
	url := startFake(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
	return newClient(t, Options{URL: url})
}

// results is a node that knows only the methods given, each with its result as JSON.
func results(byMethod map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for method, result := range byMethod {
			if strings.Contains(string(body), `"`+method+`"`) {
				_, _ = io.WriteString(w, `{"result":`+result+`}`)
				return
			}
		}
		_, _ = io.WriteString(w, `{"error":{"code":-32601,"message":"Method not found"}}`)
	}
}

// hanging is a node that takes requests and answers none. It calls reached for each.
func hanging(t *testing.T, reached func()) (url string) {
	return startFake(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		reached()
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	})
}

func wantFault(t *testing.T, err error, fault Fault, text string) {
	t.Helper()
	if FaultOf(err) != fault || !strings.Contains(err.Error(), text) {
		t.Fatalf("got fault %d (%v), want %d with %q", FaultOf(err), err, fault, text)
	}
}

const miner = chaingen.Owner(1)

func extend(blocks []*wire.MsgBlock, salt uint32) []*wire.MsgBlock {
	parent := &blocks[len(blocks)-1].Header
	block := chaingen.Mine(parent, chain.Height(len(blocks)), miner, salt, nil)
	return append(blocks[:len(blocks):len(blocks)], block)
}

// matureChain ends when the reward of block 1 can be spent.
func matureChain() []*wire.MsgBlock {
	blocks := []*wire.MsgBlock{chaingen.Genesis()}
	for range 1 + chaingen.Maturity {
		blocks = extend(blocks, 0)
	}
	return blocks
}

func spendFirstReward(blocks []*wire.MsgBlock) *wire.MsgTx {
	coin := chaingen.CoinOf(blocks[1].Transactions[0], 0, miner)
	return chaingen.Spend([]chaingen.Coin{coin}, chaingen.Owner(2).Pay(coin.Value-1000))
}
