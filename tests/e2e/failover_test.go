package e2e_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// The nodes are not linked, so the second never hears of the payment that the first one had.
func TestAWalletOutlastsItsFirstNode(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const owner chaingen.Owner = 5000
			blocks := smallChain()
			blocks = extend(blocks, 0, pay(coinbaseCoin(t, blocks, 20), owner, 1000))
			first := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
			second := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
			s := serve(t, &first.RPC, "--fallback.url", second.URL(), "--fallback.cookie-file", second.CookieFile)
			s.says(true, "doctor", "ok fallback")
			wallet := s.subscribe(scriptOf(owner))
			early := pay(coinbaseCoin(t, blocks, 21), owner, 1000)
			check(t, first.Send(t.Context(), early))
			wallet.expect(statusNotice(rigtest.Model(t, blocks, early), scriptOf(owner)))

			check(t, syscall.Kill(first.PID(), signal))
			lost := time.Now()
			next := pay(coinbaseCoin(t, blocks, 22), owner, 1000)
			check(t, second.Send(t.Context(), next))
			wallet.expect(statusNotice(rigtest.Model(t, blocks, early, next), scriptOf(owner)))
			t.Log("the wallet heard after", time.Since(lost))
			s.awaitHealth()
			s.says(true, "status", second.URL()+", in use", "Warning one of the nodes cannot be used")
			_, metrics := s.get("/metrics")
			check(t, lacks("the metrics", metrics, []string{fmt.Sprintf("electrod_node_in_use{url=%q} 1", second.URL())}))

			rival := pay(coinbaseCoin(t, blocks, 21), 5001, 2000)
			check(t, s.dial().Call(nil, "blockchain.transaction.broadcast", hexOfWire(rival)))
			wallet.expect(statusNotice(rigtest.Model(t, blocks, rival, next), scriptOf(owner)))
			s.reach(rigtest.Model(t, mine(t, &second.RPC, blocks, rival, next)))
		})
	}
}

func TestAFallbackServesFromTheStart(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	fallback := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	gone := &rig.RPC{Network: fallback.Network, Addr: rig.FreeAddr(), CookieFile: "missing"}
	s := serve(t, gone, "--fallback.url", fallback.URL(), "--fallback.cookie-file", fallback.CookieFile)
	s.reach(rigtest.Model(t, blocks))
}
