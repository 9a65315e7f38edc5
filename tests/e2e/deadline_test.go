package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// withTxindex returns once the node's txindex has caught up.
func withTxindex(t *testing.T, blocks []*wire.MsgBlock) *rig.Node {
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-txindex"}}, blocks)
	rigtest.Eventually(t, func() error {
		return node.Call(t.Context(), nil, "getrawtransaction", blocks[len(blocks)-1].Transactions[0].TxHash().String())
	})
	return node
}

// fetches slows the node's calls for transactions, and counts them.
type fetches struct{ txs, running, mostRunning atomic.Int64 }

func countFetches(proxy *rig.Proxy, delay time.Duration) *fetches {
	f := new(fetches)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		count := strings.Count(text, "getrawtransaction")
		if count > 0 {
			f.txs.Add(int64(count))
			running := f.running.Add(1)
			if running > f.mostRunning.Load() {
				f.mostRunning.Store(running)
			}
			time.Sleep(delay)
			f.running.Add(-1)
		}
		node.ServeHTTP(w, r)
	})
	return f
}

func TestWorkStopsWhenItsClientHasGone(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	blocks := smallChain()
	proxy := startProxy(t, withTxindex(t, blocks))
	s := serve(t, &proxy.RPC)
	const asked = 20_000
	calls := make([]string, asked)
	for i := range calls {
		id := blocks[1+i%200].Transactions[0].TxHash()
		calls[i] = fmt.Sprintf(`{"id":%d,"method":"blockchain.transaction.get","params":["%s"]}`, i, id)
	}
	nobodyIsConnected := func() error {
		_, status := s.get("/status")
		if gjson.Get(status, "clients.count").Raw != "0" {
			return errors.New(status)
		}
		return nil
	}
	for name, text := range map[string]string{
		"pipelined": strings.Join(calls, "\n") + "\n", "a batch": "[" + strings.Join(calls, ",") + "]\n",
	} {
		fetched := countFetches(proxy, 200*time.Millisecond)
		conn := connect(t, s.TCP)
		go func() { _, _ = io.WriteString(conn, text) }()
		s.await(func() error {
			if fetched.txs.Load() == 0 {
				return errors.New("the node has not been asked")
			}
			return nil
		})
		check(t, conn.Close())
		s.await(nobodyIsConnected) // a session lasts as long as its work
		if fetched.txs.Load() > asked/4 {
			t.Errorf("%s: the node was asked for %d transactions of %d", name, fetched.txs.Load(), asked)
		}
	}

	fetched := countFetches(proxy, 500*time.Millisecond)
	for _, block := range blocks[1:41] {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		url := fmt.Sprintf("http://%s/api/tx/%s/hex", s.HTTP, block.Transactions[0].TxHash())
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		check(t, err)
		reply, err := http.DefaultClient.Do(request)
		if err == nil {
			check(t, reply.Body.Close())
		}
		cancel()
	}
	if most := fetched.mostRunning.Load(); most == 0 || most > 4 {
		t.Errorf("an HTTP client that gives up had %d calls running at once", most)
	}
}

func TestAHungNodeIsWaitedForOnceInABatch(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	proxy := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, nil))
	s := serve(t, &proxy.RPC)
	var batchCalls atomic.Int32
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if !strings.Contains(text, "estimatesmartfee") {
			node.ServeHTTP(w, r)
			return
		}
		if strings.Contains(text, "[70") {
			batchCalls.Add(1)
		}
		<-r.Context().Done()
	})
	var members []string
	for target := 700; target < 704; target++ {
		members = append(members, fmt.Sprintf(`{"id":1,"method":"blockchain.estimatefee","params":[%d]}`, target))
	}
	members = append(members, `{"id":2,"method":"server.donation_address"}`)
	c := s.dial()
	for range 20 { // so that the goroutine that reads its requests also answers them
		check(t, c.Call(nil, "server.features"))
	}
	check(t, c.Send([]byte("["+strings.Join(members, ",")+"]")))
	s.await(func() error {
		if batchCalls.Load() == 0 {
			return errors.New("the node has not been asked")
		}
		return nil
	})
	check(t, c.Call(nil, "server.ping")) // which must overtake the batch
	status, text := s.get("/api/fee-estimates")
	if status != http.StatusServiceUnavailable || !strings.Contains(text, "node is not available") {
		t.Errorf("over HTTP: %d, %s", status, text)
	}
	reply, err := c.Reply()
	check(t, err)
	failures := strings.Count(string(reply), "node is not available")
	if batchCalls.Load() != 1 || failures != 4 || !strings.Contains(string(reply), `"result":"","id":2`) {
		t.Errorf("after %d calls to the node: %s", batchCalls.Load(), reply)
	}
}

func TestOutspendsFetchesASpenderOnce(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	const outputs = 1500
	blocks := smallChain()
	payout := chaingen.Spend(coinbaseCoin(t, blocks, 20))
	for i := range chaingen.Owner(outputs) {
		payout.AddTxOut((5000 + i).Pay(1000))
	}
	var coins []chaingen.Coin
	for i := range outputs {
		coins = append(coins, chaingen.CoinOf(payout, chain.OutIndex(i), chaingen.Owner(5000+i)))
	}
	sweep := pay(coins, 1, 0)
	proxy := startProxy(t, withTxindex(t, extend(extend(extend(blocks, 0, payout), 0, sweep), 0)))
	s := serve(t, &proxy.RPC)
	fetched := countFetches(proxy, 0)
	status, text := s.get("/api/tx/" + payout.TxHash().String() + "/outspends")
	if status != http.StatusOK || strings.Count(text, sweep.TxHash().String()) != outputs || fetched.txs.Load() > 2 {
		t.Errorf("after %d transactions from the node: %d, %.300s", fetched.txs.Load(), status, text)
	}
}
