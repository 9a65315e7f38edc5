package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
	"electrod/sync/bulk"
	"electrod/sync/prune"
)

var prunable = rig.NodeOptions{Args: []string{"-prune=1", "-fastprune", "-checkblockindex=0"}}

func managed(dir string, rpc *rig.RPC) setup {
	return setup{
		dir: dir, node: rpc, undoBlocks: 5,
		budget: bulk.Budget{Fetchers: 3, Mergers: 2, Memory: size.MiB, Checkpoint: 50 * time.Millisecond},
		adjust: func(c *config.Config, _ *plan) { c.Pruning.Manage = true },
	}
}

// serveUntilKilled is a victim's other job.
func serveUntilKilled(v victim) {
	rpc := &rig.RPC{Network: chain.Regtest, Addr: v.NodeAddr, CookieFile: v.CookieFile}
	d, err := newDaemon(managed(v.Dir, rpc), io.Discard)
	must(err)
	must(d.Serve(context.Background(), Reloads{}))
}

func killAfter(t *testing.T, v victim, delay time.Duration) {
	t.Helper()
	spec, err := json.Marshal(v)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), delay)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(os.Environ(), victimVariable+"="+string(spec))
	out, _ := cmd.CombinedOutput() // being killed is its job
	if len(out) > 0 {
		t.Fatalf("the victim failed: %s", out)
	}
}

// likeCore hides Knots's prune locks.
func likeCore(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
	if strings.Contains(text, "prunelock") {
		_, _ = io.WriteString(w, `{"error":{"code":-32601,"message":"Method not found"}}`)
		return
	}
	node.ServeHTTP(w, r)
}

func pruneHeightOf(t *testing.T, rpc *rig.RPC) chain.Height {
	t.Helper()
	var info struct{ PruneHeight chain.Height }
	check(t, rpc.Call(t.Context(), &info, "getblockchaininfo"))
	return info.PruneHeight
}

// The pruning node knows every header from the start, and gets the blocks from a full node, some at a time.
func TestANodeThatSyncsIsPrunedBehindTheIndex(t *testing.T) {
	t.Parallel()
	rigtest.SkipUnlessLong(t)
	const step, keptByAnyNode, blocksInAFile = 150, 288, 64
	blocks := rigtest.Chain(chaingen.Shape{Seed: 3, Txs: 4000, TxsPerBlock: 4})
	m := rigtest.Model(t, blocks)
	for _, kind := range []string{"Knots", "Core"} {
		t.Run(kind, func(t *testing.T) {
			p2p := rig.FreeAddr()
			listening := []string{"-listen=1", "-bind=" + p2p, "-listenonion=0", "-discover=0", "-checkblockindex=0"}
			full := rigtest.Bitcoind(t, rig.NodeOptions{Args: listening}, blocks[:2])
			pruning := rigtest.Bitcoind(t, prunable, nil)
			for _, block := range blocks[1:] {
				check(t, pruning.Call(t.Context(), nil, "submitheader", fmt.Sprintf("%x", chaingen.Bytes(&block.Header))))
			}
			check(t, pruning.Call(t.Context(), nil, "addnode", p2p, "onetry"))
			proxy := rig.StartProxy(&pruning.RPC)
			defer proxy.Close()
			if kind == "Core" {
				proxy.Set(likeCore)
			}

			dir := t.TempDir()
			v := victim{Dir: dir, NodeAddr: proxy.Addr, CookieFile: proxy.CookieFile, Serve: true}
			random := rand.New(rand.NewPCG(1, 2))
			kills := 0
			for next := 2; next < len(blocks); next += step {
				end := min(next+step, len(blocks))
				rigtest.Submit(t, &full.RPC, blocks[next:end]...)
				tip := chain.Height(end - 1)
				check(t, pruning.AwaitHeight(rigtest.Context(t), tip))
				for life := 1; ; life++ {
					killAfter(t, v, time.Duration(random.IntN(300*life))*time.Millisecond)
					kills++
					index, err := store.Inspect(t.Context(), dir)
					if kind == "Knots" && err == nil && index.Tip.Height > prune.Margin+prune.Step { // somebody else prunes too
						check(t, pruning.Call(t.Context(), nil, "pruneblockchain", tip))
					}
					lowest := pruneHeightOf(t, &pruning.RPC)
					if lowest > index.Tip.Height+1 {
						t.Fatalf("the node has pruned below %d, with the index at %d", lowest, index.Tip.Height)
					}
					if tip-lowest <= keptByAnyNode+blocksInAFile+step {
						break
					}
					if life == 20 {
						t.Fatalf("the node holds blocks %d to %d, with the index at %d", lowest, tip, index.Tip.Height)
					}
				}
			}
			t.Log(kills, "kills")
			st := start(t, managed(dir, &proxy.RPC))
			st.expect(m)
			rigtest.Eventually(t, func() error {
				lowest := pruneHeightOf(t, &pruning.RPC)
				if len(blocks)-int(lowest) > keptByAnyNode+blocksInAFile+prune.Step {
					return fmt.Errorf("the node still holds block %d", lowest)
				}
				return nil
			})
		})
	}
}

func TestWithoutPruningManageNothingIsDeletedOrLocked(t *testing.T) {
	t.Parallel()
	blocks := rigtest.Chain(chaingen.Shape{Txs: 100, TxsPerBlock: 10, EmptyTail: 600})
	bitcoind := rigtest.Bitcoind(t, prunable, blocks)
	st := start(t, setup{node: &bitcoind.RPC, undoBlocks: 5})
	lock, err := st.nodes.Client.Pruner().PruneLock(t.Context())
	check(t, err)
	st.stop()
	if lock.Set || pruneHeightOf(t, &bitcoind.RPC) != 0 {
		t.Fatalf("the lock is %+v, and the lowest block %d", lock, pruneHeightOf(t, &bitcoind.RPC))
	}

	st = start(t, managed(st.dir, &bitcoind.RPC))
	rigtest.Eventually(t, func() error {
		if pruneHeightOf(t, &bitcoind.RPC) == 0 {
			return fmt.Errorf("nothing is pruned:\n%s", st.logged)
		}
		return nil
	})
	st.stop()
	if !lock.Offered { // only Knots has locks
		return
	}
	st = start(t, setup{dir: st.dir, node: &bitcoind.RPC, undoBlocks: 5})
	rigtest.Eventually(t, st.logged.Says("setprunelock electrod '{}'"))
	check(t, bitcoind.Call(t.Context(), nil, "setprunelock", "electrod", struct{}{}))
	lock, err = st.nodes.Client.Pruner().PruneLock(t.Context())
	if err != nil || lock.Set {
		t.Errorf("the advice left %+v and %v", lock, err)
	}
}
