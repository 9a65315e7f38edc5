package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestABatchOfTransactionsIsAFewCallsToATxindex(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	proxy := startProxy(t, withTxindex(t, blocks))
	c := serve(t, &proxy.RPC).dial()
	var calls atomic.Int32
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if asksForABlock(text) {
			t.Errorf("asked for a whole block: %s", text)
		} else if strings.Contains(text, "getrawtransaction") {
			calls.Add(1)
		}
		node.ServeHTTP(w, r)
	})

	raws := make([]string, 100)
	var requests []rig.Request
	for i := range raws {
		txid := blocks[1+i].Transactions[0].TxHash().String()
		requests = append(requests, rig.Request{Method: "blockchain.transaction.get", Params: []any{txid}, Result: &raws[i]})
	}
	check(t, c.Batch(requests))
	for i, raw := range raws {
		if raw != hexOfWire(blocks[1+i].Transactions[0]) {
			t.Errorf("wrong bytes for the coinbase of block %d", 1+i)
		}
	}
	if calls.Load() != 3 {
		t.Errorf("%d calls, want one for each thread of the node that a wallet may have", calls.Load())
	}
}

// Core 31 has this route; the proxy plays it from the real node's blocks.
func TestBlockPartIsUsedWhereOffered(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	proxy := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks))
	var shift atomic.Int32
	var serving atomic.Bool
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		var hash string
		var offset, size int
		parsed, _ := fmt.Sscanf(text, "/rest/blockpart/%64s.bin?offset=%d&size=%d", &hash, &offset, &size)
		switch {
		case parsed == 3:
			whole := httptest.NewRecorder()
			node.ServeHTTP(whole, httptest.NewRequest(http.MethodGet, "/rest/block/"+hash+".bin", nil))
			_, _ = w.Write(whole.Body.Bytes()[offset-int(shift.Load()):][:size])
		case serving.Load() && (asksForABlock(text) || strings.Contains(text, "getrawtransaction")):
			t.Errorf("asked for more than a part: %s", text)
		default:
			node.ServeHTTP(w, r)
		}
	})
	c := serve(t, &proxy.RPC).dial()
	serving.Store(true)
	for _, tx := range blocks[105].Transactions {
		var raw string
		check(t, c.Call(&raw, "blockchain.transaction.get", tx.TxHash().String()))
		if raw != hexOfWire(tx) {
			t.Fatalf("wrong bytes for %s", tx.TxHash())
		}
	}
	shift.Store(1)
	serving.Store(false) // the whole block is the way round a wrong part
	tx := blocks[105].Transactions[3]
	var raw string
	check(t, c.Call(&raw, "blockchain.transaction.get", tx.TxHash().String()))
	if raw != hexOfWire(tx) {
		t.Error("passed on bytes that do not hash to the txid")
	}
}
