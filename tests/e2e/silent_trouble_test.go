package e2e_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/mockpeer"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/sender"
)

const silentOn = "--index.silent-payments=true"

func chainWithPurse(t *testing.T) ([]*wire.MsgBlock, purse) {
	blocks := smallChain()
	coins, filling := fillPurse(t, coinbaseCoin(t, blocks, 20))
	return extend(blocks, 0, filling), coins
}

func TestTweaksOutlivePruningAndBeingTurnedOff(t *testing.T) {
	t.Parallel()
	us := sender.NewReceiver("us")
	blocks, coins := chainWithPurse(t)
	tx, payment := coins.pay(us, sender.NoLabel, len(blocks), sender.P2WPKH)
	blocks = bury(extend(blocks, 0, tx))
	node := rigtest.Bitcoind(t, prunable(), blocks)
	s := serve(t, &node.RPC, silentOn, "--pruning.manage=true")
	s.awaitPruning(&node.RPC, payment.Height)
	s.scan(us, nil).expect(payment)
	limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", s.PID()))
	check(t, err)
	check(t, lacks("the limits", strings.Join(strings.Fields(string(limits)), " "), []string{"core file size 0 0"}))

	for _, setting := range []string{"--index.silent-payments=false", silentOn} {
		s.stop()
		s.Args = append(s.Args, setting)
		s.serve()
	}
	s.scan(us, nil).expect(payment)

	s.says(false, "drop-index silent_payments", "in use")
	s.stop()
	s.says(false, "drop-index tweaks", "give one of: silent_payments")
	s.says(true, "drop-index Silent-Payments", "is deleted")
	s.serve()
	s.awaitWarning("silent payments is held up", "pruned")
}

func TestTweaksThatCanNeverBeBuiltFetchNothingAndHoldNothing(t *testing.T) {
	t.Parallel()
	blocks := bury(smallChain()[:1])
	node := rigtest.Bitcoind(t, prunable(), blocks)
	s := serve(t, &node.RPC, "--pruning.manage=true")
	s.awaitPruning(&node.RPC, 1)
	s.stop()
	var downloads atomic.Int32
	peer := mockpeer.Start(mockpeer.Options{Block: func(chainhash.Hash) ([]byte, error) {
		downloads.Add(1)
		return nil, os.ErrNotExist
	}})
	t.Cleanup(peer.Close)
	s.Args = append(s.Args, silentOn, "--pruning.fetch", "peers", "--pruning.peers", peer.Addr)
	s.serve()
	s.awaitWarning("silent payments is held up", "add a [[fallback]]")
	s.says(true, "doctor", "warn silent payments", "add a [[fallback]]")

	had := len(blocks)
	rigtest.Submit(t, &node.RPC, bury(blocks)[had:]...)
	s.awaitPruning(&node.RPC, had-keptByAnyNode)
	c := s.dial()
	err := c.Call(nil, subscribeSilent, sender.NewReceiver("us").Params()...)
	check(t, lacks("the refusal", fmt.Sprint(err), []string{"held up", "pruned"}))
	s.expectLogged("silent payments is held up", 1)
	if downloads.Load() > 0 || strings.Contains(features(t, c), "silent_payments") {
		t.Errorf("%d blocks were asked for, and the features are %s", downloads.Load(), features(t, c))
	}
}

// swapInReplies has the node's replies say other bytes, in binary and in hex.
func swapInReplies(asked func(text string) bool, right, wrong []byte) rig.Fault {
	return func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		reply := httptest.NewRecorder()
		node.ServeHTTP(reply, r)
		body := reply.Body.Bytes()
		if asked(text) {
			body = bytes.ReplaceAll(body, right, wrong)
			body = bytes.ReplaceAll(body, hex.AppendEncode(nil, right), hex.AppendEncode(nil, wrong))
		}
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	}
}

func TestAWrongSpentScriptHoldsTheScanUpAndTheWalletIsTold(t *testing.T) {
	t.Parallel()
	us := sender.NewReceiver("us")
	blocks, coins := chainWithPurse(t)
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks)
	proxy := startProxy(t, node)
	s := serve(t, &proxy.RPC, silentOn)
	w := s.scan(us, 0)

	spent := coins.coins[sender.TaprootKey]
	asksWhatIsSpent := func(text string) bool { return strings.Contains(text, "spenttxouts") }
	proxy.Set(swapInReplies(asksWhatIsSpent, spent[0].Script(), spent[1].Script()))
	tx, payment := coins.pay(us, sender.NoLabel, len(blocks), sender.TaprootKey)
	mine(t, &node.RPC, blocks, tx)
	reply, err := w.Reply()
	check(t, err)
	check(t, lacks("the last line", string(reply), []string{`"error"`, "held up at block 208 of 209"}))
	s.awaitHangUp(w.Client)
	s.awaitWarning("what the node says that block 209 spends is wrong")

	proxy.Set(nil)
	s.scan(us, 0).expect(payment)
	s.verifies()
}

func TestAScanFindsWhatAReorgPutsBelowItsStart(t *testing.T) {
	t.Parallel()
	us := sender.NewReceiver("us")
	fork, coins := chainWithPurse(t)
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, buryBy(fork, 2))
	s := serve(t, &node.RPC, silentOn)
	w := s.scan(us, len(fork)+1)
	tx, payment := coins.pay(us, sender.NoLabel, len(fork), sender.P2WPKH)
	rigtest.Submit(t, &node.RPC, buryBy(extend(fork, 1, tx), 2)[len(fork):]...)
	w.expect(payment)
}

func TestAScanFindsAnUnconfirmedPaymentWithoutGettxout(t *testing.T) {
	t.Parallel()
	us := sender.NewReceiver("us")
	blocks, coins := chainWithPurse(t)
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{rpcauth, "-rpcwhitelistdefault=0"}}, blocks)
	restart(t, node, allowAllBut(t, "gettxout"))
	tx, payment := coins.pay(us, sender.NoLabel, 0, sender.TaprootKey)
	check(t, node.Send(t.Context(), tx))
	s := serve(t, &node.RPC, silentOn, "--node.user", "electrod", "--node.password", "secret")
	s.scan(us, 0).expect(payment)
}

func TestEachUnconfirmedTransactionIsLookedIntoOnce(t *testing.T) {
	t.Parallel()
	us := sender.NewReceiver("us")
	blocks, coins := chainWithPurse(t)
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	tx, payment := coins.pay(us, sender.NoLabel, 0, sender.TaprootKey)
	check(t, node.Send(t.Context(), tx))
	proxy := startProxy(t, node)
	var asked atomic.Int32
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		asked.Add(int32(strings.Count(text, `"gettxout"`)))
		node.ServeHTTP(w, r)
	})
	s := serve(t, &proxy.RPC, silentOn)
	s.scan(us, 0).expect(payment)
	s.scan(us, 0).expect(payment)
	if asked.Load() != 1 {
		t.Errorf("the node was asked for the coin %d times", asked.Load())
	}
}
