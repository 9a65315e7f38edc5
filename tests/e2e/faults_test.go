package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func startProxy(t *testing.T, node *rig.Node) *rig.Proxy {
	proxy := rig.StartProxy(&node.RPC)
	t.Cleanup(proxy.Close)
	return proxy
}

func asksForABlock(text string) bool {
	return strings.HasPrefix(text, "/rest/block/") || strings.Contains(text, `"getblock"`)
}

// rewriteBlocks passes on the node's replies for blocks through edit. The announced length stays.
func rewriteBlocks(edit func(body []byte) []byte) rig.Fault {
	return func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		reply := httptest.NewRecorder()
		node.ServeHTTP(reply, r)
		body := reply.Body.Bytes()
		if asksForABlock(text) && reply.Code == http.StatusOK {
			body = edit(body)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	}
}

// flipDigit changes one byte of a block, in binary or in hex, at an offset into the binary form.
func flipDigit(offset int) func([]byte) []byte {
	return func(body []byte) []byte {
		at := offset
		if _, digits, ok := bytes.Cut(body, []byte(`"result":"`)); ok {
			at = len(body) - len(digits) + 2*offset
		}
		if body[at] == '1' {
			body[at] = '2'
		} else {
			body[at] = '1'
		}
		return body
	}
}

func rpcError(w http.ResponseWriter, code int, message string) {
	body := fmt.Sprintf(`{"result":null,"error":{"code":%d,"message":%q},"id":0}`, code, message)
	http.Error(w, body, http.StatusInternalServerError)
}

func fullWorkQueue(w http.ResponseWriter, _ *http.Request, _ string, _ http.Handler) {
	http.Error(w, "Work queue depth exceeded", http.StatusServiceUnavailable)
}

// onAssumeUTXO plays a node that has every header, and no block below its snapshot but the first.
func onAssumeUTXO(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
	const chainstates = `[{"blocks":0,"validated":true},{"blocks":207,"validated":false}]`
	switch {
	case strings.Contains(text, "getchainstates"):
		_, _ = io.WriteString(w, `{"result":{"headers":207,"chainstates":`+chainstates+`},"error":null,"id":0}`)
	case !asksForABlock(text) || strings.Contains(text, chain.Regtest.GenesisHash().String()):
		node.ServeHTTP(w, r)
	case r.Method == http.MethodGet:
		http.Error(w, "not available (not fully downloaded)", http.StatusNotFound)
	default:
		rpcError(w, -1, "Block not available (not fully downloaded)")
	}
}

var nodeFaults = []struct {
	name, logs string
	fault      rig.Fault
}{
	{"warming up", "is starting", func(w http.ResponseWriter, r *http.Request, _ string, _ http.Handler) {
		if r.Method == http.MethodGet {
			http.Error(w, "Service temporarily unavailable: Verifying blocks…", http.StatusServiceUnavailable)
		} else {
			rpcError(w, -28, "Verifying blocks…")
		}
	}},
	{"full work queue", "has a full work queue", fullWorkQueue},
	{"withheld reply", "sent nothing for", func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if asksForABlock(text) {
			<-r.Context().Done()
		} else {
			node.ServeHTTP(w, r)
		}
	}},
	{"block cut short", "sent a bad", rewriteBlocks(func(body []byte) []byte { return body[:len(body)/2] })},
	{"altered transaction", "do not match the merkle root", rewriteBlocks(flipDigit(82))},
	{"altered header", "its header is that of", rewriteBlocks(flipDigit(77))},
	{"assumeutxo", "runs on an assumeutxo snapshot", onAssumeUTXO},
}

// Each fault strikes once during the first sync and once at the tip, over REST and over RPC.
func TestNodeFaultsAreWaitedOut(t *testing.T) {
	skipIfShort(t, slow)
	for _, rest := range []bool{true, false} {
		for _, c := range nodeFaults {
			t.Run(fmt.Sprintf("%s, rest=%v", c.name, rest), func(t *testing.T) {
				t.Parallel()
				blocks := smallChain()
				node := rigtest.Bitcoind(t, rig.NodeOptions{REST: rest}, blocks)
				proxy := startProxy(t, node)
				s := newServer(t, &proxy.RPC)
				if c.name == "withheld reply" { // elsewhere, a busy machine would add this fault to the one under test
					s.Args = append(s.Args, "--node.timeout", "1s")
				}
				var struck atomic.Int32
				suffer := func(during func(), times int) {
					t.Helper()
					struck.Store(0)
					proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
						asksForTheTip := strings.Contains(text, "getbestblockhash") || strings.Contains(text, "getblockchaininfo")
						if asksForABlock(text) || asksForTheTip {
							struck.Add(1)
						}
						c.fault(w, r, text, node)
					})
					during()
					s.await(func() error {
						if strings.Count(s.Log(), c.logs) < times || struck.Load() < 5 {
							return fmt.Errorf("struck %d times, and not logged", struck.Load())
						}
						return nil
					})
					s.expectLogged(c.logs, times)
				}

				suffer(func() { check(t, s.Start("serve")) }, 1)
				proxy.Set(nil)
				check(t, s.AwaitReady(rigtest.Context(t)))
				s.stop()
				s.serve()
				l := s.subscribe(scriptOf(5000))
				before := rigtest.Model(t, blocks)
				suffer(func() { blocks = mine(t, &node.RPC, blocks, pay(coinbaseCoin(t, blocks, 20), 5000, 1000)) }, 2)
				check(t, s.dial().Compare(before))
				status, reason := s.get("/readyz")
				if status != http.StatusServiceUnavailable || !strings.Contains(reason, c.logs) {
					t.Errorf("/readyz: %d %s", status, reason)
				}
				proxy.Set(nil)
				after := rigtest.Model(t, blocks)
				l.expect(tipNotice(after), statusNotice(after, scriptOf(5000)))
				check(t, s.dial().Compare(after))
			})
		}
	}
}

func TestANodeRestartKeepsSessionsAndTheMempool(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	check(t, node.Send(t.Context(), payment))
	s := serve(t, &node.RPC, "--node.blocks-dir=")
	l := s.subscribe(scriptOf(5000))
	check(t, l.Call(nil, "mempool.get_info"))

	node.Stop()
	s.awaitLog("waiting for the node")
	check(t, s.dial().Compare(rigtest.Model(t, blocks, payment)))
	check(t, l.Call(nil, "mempool.get_info")) // Electrum leaves a server that fails this
	check(t, l.Call(nil, "blockchain.transaction.get", payment.TxHash().String()))
	err := l.Call(nil, "blockchain.transaction.get", blocks[5].Transactions[0].TxHash().String())
	if err == nil || !strings.Contains(err.Error(), "node is not available") {
		t.Errorf("a confirmed transaction without the node: %v", err)
	}

	check(t, node.Start(rigtest.Context(t))) // with a new cookie
	child := pay([]chaingen.Coin{chaingen.CoinOf(payment, 0, 5000)}, 5001, 1000)
	rigtest.Eventually(t, func() error { return node.Send(t.Context(), child) })
	l.expect(statusNotice(rigtest.Model(t, blocks, payment, child), scriptOf(5000)))
	n := strings.Count(s.Log(), "cannot be reached")
	if n > 1 {
		t.Errorf("logged %d times", n)
	}
}

func TestANodeThatIsBehindIsNotFollowed(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	behind := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks[:50])
	proxy := startProxy(t, node)
	toBehind := startProxy(t, behind)
	s := serve(t, &proxy.RPC)
	m := rigtest.Model(t, blocks)

	var looks atomic.Int32
	proxy.Set(func(w http.ResponseWriter, r *http.Request, _ string, _ http.Handler) {
		looks.Add(1)
		toBehind.Forward(w, r)
	})
	holdsStill := func() {
		t.Helper()
		until := looks.Load() + 10
		s.await(func() error {
			if looks.Load() < until {
				return fmt.Errorf("electrod has not looked at the node")
			}
			return nil
		})
		var tip rig.Tip
		check(t, s.dial().Call(&tip, "blockchain.headers.subscribe"))
		if tip != rig.TipOf(m) {
			t.Fatalf("the tip has moved to %v", tip)
		}
	}
	holdsStill()
	s.awaitUnready("the node is behind the index")
	// As in a reindex, it now has every header and few blocks.
	for _, block := range blocks[50:] {
		check(t, behind.Call(t.Context(), nil, "submitheader", hexOfWire(&block.Header)))
	}
	holdsStill()
	rigtest.Submit(t, &behind.RPC, blocks[50:len(blocks)-2]...)
	holdsStill()
	rigtest.Submit(t, &behind.RPC, blocks[len(blocks)-2:]...)
	s.reach(m)
	l := s.subscribe(scriptOf(1))
	m = rigtest.Model(t, mine(t, &behind.RPC, blocks))
	l.expect(tipNotice(m), statusNotice(m, scriptOf(1)))
	s.expectLogged("the node is behind the index", 1)
}

func TestASyncingNodeIsFollowedInTheCollectPhase(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks[:60])
	for _, block := range blocks[60:] {
		check(t, node.Call(t.Context(), nil, "submitheader", hexOfWire(&block.Header)))
	}
	s := newServer(t, &node.RPC, "--index.undo-blocks", "10")
	check(t, s.Start("serve"))
	s.awaitLog("the node is still syncing")
	for _, height := range []int{59, 150} {
		rigtest.Submit(t, &node.RPC, blocks[60:height+1]...)
		s.await(func() error {
			err := s.dial().Call(nil, "blockchain.scripthash.get_history", scriptOf(1))
			if err == nil {
				t.Fatal("answered from a chain that is not whole")
			}
			progress := fmt.Sprintf("at block %d of 207", height-10)
			if !strings.Contains(err.Error(), "collecting") || !strings.Contains(err.Error(), progress) {
				return err
			}
			return nil
		})
	}
	var version []string
	var genesis string
	check(t, s.dial().Batch([]rig.Request{
		{Method: "server.version", Result: &version},
		{Method: "server.ping"},
		{Method: "blockchain.headers.subscribe"},
		{Method: "blockchain.block.header", Params: []any{0}, Result: &genesis},
	}))
	if version[1] != "1.4" || genesis != hexOfWire(&blocks[0].Header) {
		t.Errorf("while indexing: %v, %s", version, genesis)
	}
	rigtest.Submit(t, &node.RPC, blocks[151:]...)
	s.reach(rigtest.Model(t, blocks))
}

func TestPublicTestNetworks(t *testing.T) {
	skipIfShort(t, nothingToRace)
	for _, network := range []*chain.Network{chain.Testnet3, chain.Testnet4, chain.Signet} {
		t.Run(network.Name, func(t *testing.T) {
			t.Parallel()
			o := rig.NodeOptions{Network: network}
			if network == chain.Signet {
				o.Args = []string{"-signetchallenge=51"} // anyone may mine
			}
			node := rigtest.Bitcoind(t, o, nil)
			s := newServer(t, rigtest.HidingForks(t, node), "--index.undo-blocks", "0")
			check(t, s.Start("serve"))
			s.awaitLog("running the first sync")
			var want string
			var got struct {
				Genesis string `json:"genesis_hash"`
			}
			check(t, node.Call(t.Context(), &want, "getblockhash", 0))
			check(t, s.dial().Call(&got, "server.features"))
			if got.Genesis != want {
				t.Errorf("the genesis hash is %s, want %s", got.Genesis, want)
			}
			if network == chain.Signet { // the others' proof of work is out of a test's reach
				check(t, node.Call(t.Context(), nil, "generatetodescriptor", 1, "raw(51)", 1<<30))
				s.reach(truth(t, &node.RPC, nil))
			}
			s.stop()
		})
	}
}
