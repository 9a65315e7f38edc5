package query_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/query"
	"electrod/query/querytest"
)

func parsed(t *testing.T, txs ...*wire.MsgTx) (list []*chain.Tx) {
	for _, tx := range txs {
		one, err := chain.ParseTx(chaingen.Bytes(tx))
		rigtest.Check(t, err)
		list = append(list, one)
	}
	return list
}

// burning moves 1,000 satoshis of a payment to an OP_RETURN.
func burning(tx *wire.MsgTx) *wire.MsgTx {
	tx.TxOut[0].Value -= 1000
	tx.AddTxOut(wire.NewTxOut(1000, []byte{0x6a, 1, 1}))
	return tx
}

// answerBroadcasts plays a node's reply to sendrawtransaction, and passes nothing to the real one.
func answerBroadcasts(reply string) rig.Fault {
	return func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, "sendrawtransaction") {
			_, _ = io.WriteString(w, reply)
		} else {
			node.ServeHTTP(w, r)
		}
	}
}

func TestWhatIsRelayedAndWhatIsNot(t *testing.T) {
	blocks := querytest.Chain()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	proxy := rig.StartProxy(&bitcoind.RPC)
	t.Cleanup(proxy.Close)
	x := querytest.Start(t, &proxy.RPC)
	const payee chaingen.Owner = 5000
	broadcast := func(tx *wire.MsgTx) error { return x.View().Relay().Broadcast(t.Context(), parsed(t, tx)[0]) }
	isVisible := func(tx *wire.MsgTx) bool {
		_, err := x.View().Position(chain.TxID(tx.TxHash()))
		return err == nil
	}
	wantDeclined := func(t *testing.T, err error, text string) {
		t.Helper()
		if err == nil || x.Query.Explain(err).Kind != query.Declined || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want it declined with %q", err, text)
		}
	}
	broadcastPackage := func(t *testing.T, txs ...*wire.MsgTx) query.PackageResult {
		result, err := x.View().Relay().BroadcastPackage(t.Context(), parsed(t, txs...))
		rigtest.Check(t, err)
		return result
	}

	t.Run("value on an OP_RETURN", func(t *testing.T) {
		alone := burning(querytest.PayReward(t, blocks[20], payee, 1000))
		rigtest.Check(t, broadcast(alone))
		parent := querytest.PayReward(t, blocks[21], payee, 1000)
		child := burning(querytest.PayOn(parent, payee, payee, 1000))
		if !broadcastPackage(t, parent, child).Success || !isVisible(alone) || !isVisible(child) {
			t.Error("it was not relayed")
		}
	})
	t.Run("the highest fee rate", func(t *testing.T) {
		const limit = "this server relays nothing that pays over 10000 sat/vB"
		most := 10_000 * chain.Amount(parsed(t, querytest.PayReward(t, blocks[22], payee, 0))[0].VSize())
		wantDeclined(t, broadcast(querytest.PayReward(t, blocks[22], payee, most+1)), limit)
		rigtest.Check(t, broadcast(querytest.PayReward(t, blocks[22], payee, most)))
		parent := querytest.PayReward(t, blocks[23], payee, 1000)
		refused := broadcastPackage(t, parent, querytest.PayOn(parent, payee, payee, 2*most)).Refused
		if len(refused) != 1 || !strings.Contains(refused[0].Reason, limit) {
			t.Errorf("the package gave %v", refused)
		}
	})
	t.Run("a conflict inside a package", func(t *testing.T) {
		one := querytest.PayReward(t, blocks[24], payee, 1000)
		rival := querytest.PayReward(t, blocks[24], payee, 2000)
		coins := []chaingen.Coin{chaingen.CoinOf(one, 0, payee), chaingen.CoinOf(rival, 0, payee)}
		refused := broadcastPackage(t, one, rival, chaingen.Spend(coins, payee.Pay(1000))).Refused
		if len(refused) != 3 || refused[0].Reason != "conflict-in-package" {
			t.Errorf("got %v", refused)
		}
	})
	// The replies are those of Core 31 with privatebroadcast=1.
	t.Run("a private broadcast", func(t *testing.T) {
		tx := querytest.PayReward(t, blocks[25], payee, 1000)
		proxy.Set(answerBroadcasts(`{"error":{"code":-1,"message":"-privatebroadcast is enabled, but none of the Tor"}}`))
		wantDeclined(t, broadcast(tx), "-privatebroadcast is enabled")
		proxy.Set(answerBroadcasts(`{"result":"` + tx.TxHash().String() + `"}`))
		rigtest.Check(t, broadcast(tx))
		if isVisible(tx) {
			t.Error("it is shown, though it may never reach the network")
		}
		rigtest.Check(t, bitcoind.Send(t.Context(), tx)) // as a peer sends it back
		x.CatchUp()
		if !isVisible(tx) {
			t.Error("it is not shown once the node has it")
		}
	})
}

// waits stands in for the follower, and keeps the deadline of each wait that it is asked for.
type waits struct{ deadlines []time.Time }

func (w *waits) WaitVisible(ctx context.Context, _ ...chain.TxID) {
	deadline, _ := ctx.Deadline()
	w.deadlines = append(w.deadlines, deadline)
}

func TestABroadcastWaitsOnlyForWhatWasAcceptedAndUnderOneDeadline(t *testing.T) {
	blocks := querytest.Chain()
	proxy := rig.StartProxy(&rigtest.Bitcoind(t, rig.NodeOptions{}, blocks).RPC)
	t.Cleanup(proxy.Close)
	x := querytest.Start(t, &proxy.RPC)
	follower := new(waits)
	x.Query.Attach(follower, x.MempoolDB)

	free := querytest.PayReward(t, blocks[20], 5000, 0)
	result, err := x.View().Relay().BroadcastPackage(t.Context(), parsed(t, free, querytest.PayOn(free, 5000, 5000, 0)))
	if err != nil || result.Success || len(follower.deadlines) > 0 {
		t.Fatalf("a package with no fee: %v, %v, and %d waits", result, err, len(follower.deadlines))
	}

	reachedNode := make(chan time.Time, 1)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, "sendrawtransaction") {
			reachedNode <- time.Now()
		}
		node.ServeHTTP(w, r)
	})
	rigtest.Check(t, x.View().Relay().Broadcast(t.Context(), parsed(t, querytest.PayReward(t, blocks[20], 5000, 1000))[0]))
	latest := (<-reachedNode).Add(8 * time.Second)
	if len(follower.deadlines) != 1 || follower.deadlines[0].IsZero() || follower.deadlines[0].After(latest) {
		t.Errorf("waited until %v; the call's own time ended by %v", follower.deadlines, latest)
	}
}
