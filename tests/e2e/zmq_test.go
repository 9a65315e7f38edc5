package e2e_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/pebbe/zmq4"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// relayZMQ republishes a node's messages, except those that lose picks, and returns its address.
func relayZMQ(t *testing.T, node *rig.Node, lose func() bool) string {
	zctx, err := zmq4.NewContext()
	check(t, err)
	in, inErr := zctx.NewSocket(zmq4.SUB)
	out, outErr := zctx.NewSocket(zmq4.PUB)
	check(t, errors.Join(inErr, outErr))
	addr := "tcp://" + rig.FreeAddr()
	check(t, errors.Join(in.SetSubscribe(""), in.Connect("tcp://"+node.ZMQAddr), out.SetLinger(0), out.Bind(addr)))
	go func() {
		for {
			frames, err := in.RecvMessageBytes(0)
			if zmq4.AsErrno(err) == zmq4.ETERM {
				_ = in.Close()
				_ = out.Close()
				return
			}
			if err == nil && !lose() {
				_, _ = out.SendMessage(frames)
			}
		}
	}()
	t.Cleanup(func() { check(t, zctx.Term()) })
	return addr
}

// TRIAL_STEPS sets its length.
func TestRandomHistoryAgainstBitcoind(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true, REST: true}, nil)
	walk := rigtest.NewWalk(t, &node.RPC, 1)
	var messages atomic.Int32
	lossy := relayZMQ(t, node, func() bool { return messages.Add(1)%13 == 0 })
	s := serve(t, &node.RPC, "--index.undo-blocks", "2", "--node.zmq", lossy)
	walk.Trial(rigtest.Scale(t, "TRIAL_STEPS", 30), append(walk.Moves(),
		rigtest.Move{Name: "kill", Weight: 1, Restarts: true, Do: func() bool {
			s.Kill()
			walk.Reorg(4)
			s.serve()
			return true
		}},
		rigtest.Move{Name: "restart the node", Weight: 1, Do: func() bool {
			node.Stop()
			check(t, node.Start(rigtest.Context(t)))
			rigtest.Eventually(t, func() error {
				var info struct{ Loaded bool }
				err := node.Call(t.Context(), &info, "getmempoolinfo")
				if err != nil || info.Loaded {
					return err
				}
				return errors.New("the node has not loaded its mempool")
			})
			walk.Refresh()
			return true
		}},
	), func() string { return s.TCP }, func() {})
	s.verifies()
}

func TestMuteZMQIsNoticedAndCoveredByPolling(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	var mute atomic.Bool
	mute.Store(true)
	s := serve(t, &node.RPC, "--node.zmq", relayZMQ(t, node, mute.Load))
	l := s.subscribe(scriptOf(5000))
	var mempool []*wire.MsgTx
	payOnce := func() {
		mempool = append(mempool, pay(coinbaseCoin(t, blocks, 20+len(mempool)), 5000, 1000))
		check(t, node.Send(t.Context(), mempool[len(mempool)-1]))
		l.expect(statusNotice(rigtest.Model(t, blocks, mempool...), scriptOf(5000)))
	}
	payOnce()
	s.awaitWarning("ZMQ is silent", "set node.zmq")
	payOnce()
	m := rigtest.Model(t, mine(t, &node.RPC, blocks, mempool...))
	l.expect(tipNotice(m), statusNotice(m, scriptOf(5000)))
	s.expectLogged("ZMQ is silent", 1)
	mute.Store(false)
	check(t, node.Send(t.Context(), pay(coinbaseCoin(t, blocks, 30), 5001, 1000)))
	s.awaitLog("ZMQ is working again")
}

// The proxy reports the wildcard, so that the node itself stays on loopback. It
// also freezes the mempool's listing, so that only ZMQ can bring the payment.
func TestZMQOnAWildcardAddress(t *testing.T) {
	skipIfShort(t, nothingToRace)
	for _, wildcard := range []string{"0.0.0.0", "*", "[::]"} {
		t.Run(wildcard, func(t *testing.T) {
			t.Parallel()
			blocks := smallChain()
			node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
			_, port, _ := net.SplitHostPort(node.ZMQAddr)
			proxy := startProxy(t, node)
			proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
				switch {
				case strings.Contains(text, "getzmqnotifications"):
					const reply = `{"result":[{"type":"pubsequence","address":"tcp://%s:%s","hwm":1000}],"error":null,"id":0}`
					_, _ = fmt.Fprintf(w, reply, wildcard, port)
				case strings.Contains(text, "getrawmempool"):
					_, _ = w.Write([]byte(`{"result":{"txids":[],"mempool_sequence":1},"error":null,"id":0}`))
				default:
					node.ServeHTTP(w, r)
				}
			})
			s := serve(t, &proxy.RPC)
			s.awaitLog("address=tcp://" + node.ZMQAddr)
			c := s.dial()
			sent := 0
			s.await(func() error { // the first messages on a new socket are lost, or count as a gap
				var history []any
				sent++ // when the coins run out, it outbids its own payments
				fee := chain.Amount(1000 * (1 + sent/80))
				payment := pay(coinbaseCoin(t, blocks, 20+sent%80), 5000, fee)
				if err := node.Send(t.Context(), payment); err != nil {
					return err
				}
				err := c.Call(&history, "blockchain.scripthash.get_history", scriptOf(5000))
				if err == nil && len(history) == 0 {
					return errors.New("no payment came by ZMQ")
				}
				return err
			})
		})
	}
}
