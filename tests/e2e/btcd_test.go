package e2e_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// The proxy hides the mempool's listing, so that only the WebSocket can bring the
// payment's txid. Once electrod has asked for that, the listing is true again.
func TestAPaymentComesByBtcdsWebSocket(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Btcd(t, blocks)
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	proxy := startProxy(t, node)
	var asked atomic.Bool
	var listings atomic.Int32 // since the subscription
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, payment.TxHash().String()) {
			asked.Store(true)
		}
		if strings.Contains(text, "getrawmempool") && !asked.Load() {
			listings.Add(1)
			_, _ = io.WriteString(w, `{"result":[],"error":null,"id":0}`)
			return
		}
		node.ServeHTTP(w, r)
	})
	s := serve(t, &proxy.RPC)
	s.awaitLog("following btcd's WebSocket")
	// A listing that is due takes the place of announcements, so the one that follows the subscription must be over.
	listings.Store(0)
	s.await(func() error {
		if listings.Load() < 2 {
			return errors.New("the mempool is no longer polled")
		}
		return nil
	})

	check(t, node.Send(t.Context(), payment))
	s.reach(rigtest.Model(t, blocks, payment))
	s.stop()
}

func TestDoctorNamesTheNodesVersion(t *testing.T) {
	t.Parallel()
	btcd := newServer(t, &rigtest.Btcd(t, nil).RPC)
	btcd.says(true, "doctor", "ok version btcd 0.", "ok WebSocket")

	proxy := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, nil))
	s := newServer(t, &proxy.RPC)
	s.says(true, "doctor", "ok version Bitcoin ")
	for reply, finding := range map[string]string{
		`{"result":{"version":270200,"subversion":"/Satoshi:27.2.0/"}}`: "Bitcoin Core 27.2.0; electrod is written for 28",
		`{"error":{"code":-4,"message":"no\u001b\nway"}}`: "unknown, as the node at " + proxy.URL() +
			" refused getnetworkinfo: -4: no way",
	} {
		proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
			if strings.Contains(text, "getnetworkinfo") {
				_, _ = io.WriteString(w, reply)
				return
			}
			node.ServeHTTP(w, r)
		})
		s.says(true, "doctor", "warn version "+finding)
	}
}
