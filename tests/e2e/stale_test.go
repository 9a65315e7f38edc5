package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

const getBalance = "blockchain.scripthash.get_balance"

func (s server) awaitUnready(reason string) {
	s.t.Helper()
	s.await(func() error {
		code, body := s.get("/readyz")
		return lacks("/readyz", fmt.Sprint(code, body), []string{fmt.Sprint(http.StatusServiceUnavailable), reason})
	})
}

func (s server) awaitHangUp(c *rig.Client) {
	s.t.Helper()
	s.await(func() error {
		if answers(c) {
			return errors.New("the wallet is still connected")
		}
		return nil
	})
}

// expectOffline checks that a request gets one error, and then no connection.
func (s server) expectOffline(request, reason string) {
	s.t.Helper()
	c := s.dial()
	reply, err := c.Exchange([]byte(request))
	check(s.t, err)
	check(s.t, lacks("the reply", "^"+string(reply), []string{"^{", `"error"`, reason}))
	if answers(c) {
		s.t.Errorf("the connection outlasted %s", reply)
	}
}

var askForBalance = fmt.Sprintf(`{"id":1,"method":%q,"params":[%q]}`, getBalance, scriptOf(5000))

func TestNoBalanceIsGivenWhileTheNodeIsBehindItsHeaders(t *testing.T) {
	t.Parallel()
	had := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, had)
	s := serve(t, &node.RPC)
	blocks := buryBy(extend(had, 0, pay(coinbaseCoin(t, had, 20), 5000, 1000)), 3)
	for _, block := range blocks[len(had):] {
		check(t, node.Call(t.Context(), nil, "submitheader", hexOfWire(&block.Header)))
	}
	const reason = "syncing, at block 207 of 211"
	s.awaitUnready(reason)
	s.expectOffline(askForBalance, reason)

	rigtest.Submit(t, &node.RPC, blocks[len(had):]...)
	s.awaitHealth()
	s.reach(rigtest.Model(t, blocks))
}

func TestWalletsGoOfflineOnceTheNodeHasBeenAwayForASetTime(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	s := serve(t, &node.RPC, "--node.offline-after", "3s")
	wallet := s.subscribe(scriptOf(5000))
	node.Stop()
	s.awaitHangUp(wallet.Client)
	const reason = "away for over 3s"
	s.expectOffline(askForBalance, reason)
	s.expectOffline("["+askForBalance+","+askForBalance+"]", reason)
	code, body := s.get("/api/scripthash/" + scriptOf(5000))
	check(t, lacks("Esplora's reply", fmt.Sprint(code, body), []string{"503", reason}))

	check(t, node.Start(rigtest.Context(t)))
	s.reach(rigtest.Model(t, blocks))
}

func TestARequestWaitsForTheMempoolToLoad(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	coins := coinbaseCoin(t, blocks, 20)
	check(t, node.Send(t.Context(), pay(coins, 5000, 1000)))
	proxy := startProxy(t, node)
	loading := make(chan struct{}, 1)
	release := make(chan struct{})
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, "getrawmempool") {
			select {
			case loading <- struct{}{}:
				<-release
			case <-release:
			}
		}
		node.ServeHTTP(w, r)
	})
	s := newServer(t, &proxy.RPC)
	check(t, s.Start("serve"))
	<-loading

	c := s.dial()
	check(t, c.Send([]byte(askForBalance)))
	time.AfterFunc(100*time.Millisecond, func() { close(release) })
	reply, err := c.Reply()
	check(t, err)
	check(t, lacks("the reply", string(reply), []string{fmt.Sprint(`"unconfirmed":`, coins[0].Value-1000)}))
}

// With one worker, the node answers no call while it waits for a block.
func TestABusyNodeIsNotAnAbsentOne(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	blocks := smallChain()
	first := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-rpcthreads=1"}}, blocks)
	second := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	s := serve(t, &first.RPC, "--node.offline-after", "6s",
		"--fallback.url", second.URL(), "--fallback.cookie-file", second.CookieFile)
	wallet := s.subscribe(scriptOf(5000))
	check(t, first.Call(t.Context(), nil, "waitfornewblock", 7500))
	s.says(true, "status", first.URL()+", in use")
	check(t, wallet.Call(nil, getBalance, scriptOf(5000)))
}

func TestARestartStaysWithTheNodeThatHasTheIndexsTip(t *testing.T) {
	t.Parallel()
	const owner chaingen.Owner = 5000
	fork := smallChain()
	blocks := buryBy(extend(fork, 0, pay(coinbaseCoin(t, fork, 20), owner, 1000)), 2)
	m := rigtest.Model(t, blocks)
	first := rigtest.Bitcoind(t, rig.NodeOptions{}, fork)
	second := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	first.Stop()
	s := serve(t, &first.RPC, "--fallback.url", second.URL(), "--fallback.cookie-file", second.CookieFile)
	check(t, first.Start(rigtest.Context(t)))

	ownBranch := buryBy(extend(fork, 1), 2)[len(fork):]
	for _, onFirst := range [][]*wire.MsgBlock{nil, ownBranch} { // behind, and then level on another branch
		s.stop()
		rigtest.Submit(t, &first.RPC, onFirst...)
		s.serve()
		check(t, s.dial().Compare(m))
		s.says(true, "status", second.URL()+", in use")
	}
}
