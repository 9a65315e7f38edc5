package daemon

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/sync/view"
)

// What distance costs is round trips, so those are what is counted.
func TestALargeMempoolLoadsFromAfarWhileBlocksFlow(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	const txs = 50_000
	generated := rigtest.Chain(chaingen.Shape{Txs: txs, TxsPerBlock: 1000})
	blocks := generated[: chaingen.Maturity+1 : chaingen.Maturity+1]
	var mempool []*wire.MsgTx
	for _, block := range generated[len(blocks):] {
		mempool = append(mempool, block.Transactions[1:]...)
	}
	sim := rigtest.Simnode(t, chain.Regtest, blocks)
	proxy := rig.StartProxy(&sim.RPC)
	defer proxy.Close()
	st := start(t, setup{node: &proxy.RPC, undoBlocks: 10})
	defer st.stop()

	// A transaction cannot be loaded before it is asked for, so asked bounds what has been loaded.
	var trips, batches, asked atomic.Int64
	block := mineOn(blocks, 0, mempool[:100])
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		time.Sleep(200 * time.Millisecond)
		trips.Add(1)
		count := strings.Count(text, "getrawtransaction")
		if count > 0 {
			asked.Add(int64(count))
			batch := batches.Add(1)
			if batch == 3 {
				if err := sim.Submit(r.Context(), block); err != nil {
					t.Error(err)
				}
			}
		}
		node.ServeHTTP(w, r)
	})
	askedAtBlock := make(chan int64, 1)
	st.feed.Listen(func(change view.Change) {
		if change.NewTip {
			askedAtBlock <- asked.Load()
		}
	})
	sim.Flood(mempool)
	st.follower.Deliver(node.Event{Kind: node.Gap})

	select {
	case count := <-askedAtBlock:
		t.Logf("the block was published with %d transactions asked for", count)
		if count == 0 || count > txs/4 {
			t.Error("the block did not come early in the loading of the mempool")
		}
	case <-time.After(rigtest.Patience):
		t.Fatal("the block was never published")
	}
	rigtest.Eventually(t, func() error {
		v := st.feed.Acquire()
		defer v.Release()
		if v.Pool.Len() < txs-100 {
			return fmt.Errorf("%d transactions are loaded", v.Pool.Len())
		}
		return nil
	})
	t.Logf("%d round trips", trips.Load())
	if trips.Load() > 80 {
		t.Error("too many round trips")
	}
	st.expect(rigtest.Model(t, append(blocks, block), mempool[100:]...))
}
