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
)

// What distance costs is round trips, so those are what is counted.
func TestALargeMempoolLoadsFromAfarWhileBlocksFlow(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits on a slow link")
	}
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

	var trips, batches atomic.Int32
	blocks = append(blocks, chaingen.Mine(&blocks[len(blocks)-1].Header, chain.Height(len(blocks)), 1, 0, mempool[:100]))
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		time.Sleep(200 * time.Millisecond)
		if trips.Add(1); strings.Contains(text, "getrawtransaction") && batches.Add(1) == 3 {
			if err := sim.Submit(r.Context(), blocks[len(blocks)-1]); err != nil {
				t.Error(err)
			}
		}
		node.ServeHTTP(w, r)
	})
	sim.Flood(mempool)
	st.follower.Deliver(node.Event{Kind: node.Gap})

	loadedAtBlock := -1
	rigtest.Eventually(t, func() error {
		v := st.feed.Acquire()
		defer v.Release()
		if int(v.Chain.Tip().Height) == len(blocks)-1 && loadedAtBlock < 0 {
			loadedAtBlock = v.Pool.Len()
		}
		if v.Pool.Len() < txs-100 {
			return fmt.Errorf("%d transactions are loaded", v.Pool.Len())
		}
		return nil
	})
	if t.Logf("%d round trips; the block came with %d loaded", trips.Load(), loadedAtBlock); trips.Load() > 80 || loadedAtBlock > txs/4 {
		t.Error("too many trips, or the block waited for the mempool")
	}
	st.expect(rigtest.Model(t, blocks, mempool[100:]...))
}
