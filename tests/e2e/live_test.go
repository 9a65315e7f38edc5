package e2e_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// listener collects a client's notifications as text.
type listener struct {
	*rig.Client
	server server
	heard  []string
}

func (s server) subscribe(scripts ...string) *listener {
	s.t.Helper()
	l := &listener{Client: s.dial(), server: s}
	_, _, err := l.Survey(scripts)
	check(s.t, err)
	return l
}

// expect waits for exactly these notifications, in this order.
func (l *listener) expect(want ...string) {
	l.server.t.Helper()
	l.server.await(func() error {
		// Whatever was due is sent before this reply. A ping would not do: it may jump the queue.
		err := l.Call(nil, "server.donation_address")
		for _, n := range l.Heard() {
			params, _ := json.Marshal(n.Params)
			l.heard = append(l.heard, string(params))
		}
		if err == nil && len(l.heard) < len(want) {
			return fmt.Errorf("heard only %v", l.heard)
		}
		return err
	})
	if !slices.Equal(l.heard, want) {
		l.server.t.Fatalf("heard\n%v, want\n%v", l.heard, want)
	}
	l.heard = nil
}

func tipNotice(m *model.Model) string {
	text, _ := json.Marshal([]rig.Tip{rig.TipOf(m)})
	return string(text)
}

func statusNotice(m *model.Model, script string) string {
	status := m.Answers(script).Status
	if status != "" {
		return fmt.Sprintf("[%q,%q]", script, status)
	}
	return fmt.Sprintf("[%q,null]", script)
}

func TestSubscribersHearOfPaymentsAndBlocks(t *testing.T) {
	bitcoind := func(o rig.NodeOptions) func(*testing.T) *rig.RPC {
		return func(t *testing.T) *rig.RPC { return &rigtest.Bitcoind(t, o, nil).RPC }
	}
	hashblock := rig.NodeOptions{Args: []string{"-zmqpubhashblock=tcp://" + rig.FreeAddr()}}
	for _, c := range []struct {
		name, logs string
		start      func(*testing.T) *rig.RPC
	}{
		{"ZMQ sequence", "topic=sequence", bitcoind(rig.NodeOptions{ZMQ: true, REST: true})},
		{"ZMQ hashblock", "topic=hashblock", bitcoind(hashblock)},
		{"polling, with txindex", "publishes no ZMQ", bitcoind(rig.NodeOptions{Args: []string{"-txindex"}})},
		{"btcd", "publishes no ZMQ", func(t *testing.T) *rig.RPC {
			node, err := rig.StartBtcd(t.Context(), rig.NodeOptions{Dir: t.TempDir()})
			check(t, err)
			t.Cleanup(func() { node.Kill() })
			return &node.RPC
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			node := c.start(t)
			blocks := smallChain()
			payee := scriptOf(5000)
			rigtest.Submit(t, node, blocks[1:]...)
			s := serve(t, node)
			s.awaitLog(c.logs)
			l := s.subscribe(payee)

			payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
			check(t, node.Send(t.Context(), payment))
			l.expect(statusNotice(rigtest.Model(t, blocks, payment), payee))

			child := pay([]chaingen.Coin{chaingen.CoinOf(payment, 0, 5000)}, 5001, 2000)
			var txid string
			check(t, l.Call(&txid, "blockchain.transaction.broadcast", hexOfWire(child)))
			m := rigtest.Model(t, blocks, payment, child)
			check(t, s.dial().Compare(m)) // at once
			l.expect(statusNotice(m, payee))
			if txid != child.TxHash().String() {
				t.Errorf("broadcast returned %s", txid)
			}

			blocks = mine(t, node, blocks, payment)
			m = rigtest.Model(t, blocks, child)
			l.expect(tipNotice(m), statusNotice(m, payee))
			check(t, s.dial().Compare(m))

			var raw string
			var verbose struct{ Confirmations, Size int }
			var relayFee, estimate float64
			check(t, l.Batch([]rig.Request{
				{Method: "blockchain.transaction.get", Params: []any{payment.TxHash().String()}, Result: &raw},
				{Method: "blockchain.transaction.get", Params: []any{payment.TxHash().String(), true}, Result: &verbose},
				{Method: "blockchain.relayfee", Result: &relayFee},
				{Method: "blockchain.estimatefee", Params: []any{2}, Result: &estimate},
			}))
			rightVerbose := verbose.Confirmations == 1 && verbose.Size == payment.SerializeSize()
			if raw != hexOfWire(payment) || !rightVerbose || relayFee <= 0 || estimate != -1 {
				t.Errorf("raw %s, verbose %+v, relay fee %v, estimate %v", raw, verbose, relayFee, estimate)
			}
			s.stop()
		})
	}
}
