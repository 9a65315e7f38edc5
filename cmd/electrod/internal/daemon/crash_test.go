package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/store"
	"electrod/sync/bulk"
	"electrod/sync/view"
)

// victimVariable makes the test binary a process that syncs and is killed.
const victimVariable = "DAEMON_TEST_VICTIM"

const victimUndoBlocks = 25

// oneByOne has the follower write each block by itself, as at the tip.
type oneByOne struct{ *node.Client }

func (n oneByOne) BlockHashes(ctx context.Context, from chain.Height, count int) ([]chain.BlockHash, error) {
	if count > 2 && count%8 != 0 { // the search for a fork asks for multiples of 8
		count = 2
	}
	return n.Client.BlockHashes(ctx, from, count)
}

// victim is what the process is to do. It is passed as JSON.
type victim struct {
	Dir, NodeAddr, CookieFile string
	WriteBuffers              size.Bytes
	Fold                      bool
	MergeShare                float64
	Serve                     bool // in place of all that
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// runVictim syncs to the node's tip, printing the name of each phase as it enters it.
func runVictim(spec string) {
	var v victim
	must(json.Unmarshal([]byte(spec), &v))
	if v.Serve {
		serveUntilKilled(v)
	}
	ctx := context.Background()
	d, err := openDaemon(ctx, setup{
		dir:        v.Dir,
		node:       &rig.RPC{Network: chain.Regtest, Addr: v.NodeAddr, CookieFile: v.CookieFile},
		budget:     bulk.Budget{Fetchers: 3, Mergers: 2, Memory: 400 * size.KiB, Checkpoint: 10 * time.Millisecond},
		undoBlocks: victimUndoBlocks,
		adjust:     func(_ *config.Config, p *plan) { p.store.WriteBuffers = v.WriteBuffers },
	})
	must(err)
	announce := func(view.Change) {
		snap := d.store.Snapshot()
		defer snap.Release()
		if saved := snap.ResumeState(); saved != nil {
			fmt.Println([]string{"collect", "index", "index"}[saved[0]])
		}
	}
	d.feed.Listen(announce) // the first sync publishes a view as it starts, and at each commit
	follower, err := d.firstSync(ctx)
	must(err)
	follower.Node = oneByOne{d.nodes.Client}
	for more := true; more; {
		tip := d.store.Tip()
		hashes, err := d.nodes.Client.BlockHashes(ctx, tip.Height, 1)
		must(err)
		if hashes[0] == tip.Hash {
			fmt.Println("apply")
		} else {
			fmt.Println("rollback")
		}
		more, err = follower.Step(ctx)
		must(err)
	}
	if v.Fold {
		fmt.Println("fold")
		must(d.store.Fold(ctx, store.FoldOptions{MergeShare: v.MergeShare}))
	}
	fmt.Println("done")
	os.Exit(0)
}

// kill runs a victim until delay after it enters a phase, and returns the phase that it died in.
func kill(t *testing.T, v victim, phase string, delay time.Duration) (last string) {
	t.Helper()
	spec, err := json.Marshal(v)
	check(t, err)
	cmd := exec.CommandContext(rigtest.Context(t), os.Args[0])
	cmd.Env = append(os.Environ(), victimVariable+"="+string(spec))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var timer *time.Timer
	lines := bufio.NewScanner(out)
	for lines.Scan() {
		last = lines.Text()
		// Within a stage of the life below the phases only advance, so any later one will do too.
		if timer == nil && slices.Index(phases, last) >= slices.Index(phases, phase) {
			timer = time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
			defer timer.Stop()
		}
	}
	_ = cmd.Wait() // being killed is its job
	if stderr.Len() > 0 || (timer == nil && last != "done") {
		t.Fatalf("the victim failed in %q: %s", last, stderr.String())
	}
	return last
}

var phases = []string{"collect", "index", "rollback", "apply", "fold"}

// cleanStop stands in the place of a phase for a daemon that was asked to stop.
const cleanStop = "clean stop"

// forkDepth is where the second chain leaves the first, below its undo records.
const forkDepth = victimUndoBlocks + 10

// crashChains are a chain, and a longer one that leaves it among the bulk-built blocks.
func crashChains(seed uint64) (first, second []*wire.MsgBlock) {
	first = rigtest.Chain(chaingen.Shape{Seed: seed, Txs: 2400, TxsPerBlock: 40})
	fork := len(first) - forkDepth
	second = slices.Clone(first[:fork])
	for height := fork; height <= len(first); height++ {
		var txs []*wire.MsgTx // the same ones, a block later, for as long as they spend no stale coinbase
		if height > fork {
			txs = first[height-1].Transactions[1:]
		}
		second = append(second, chaingen.Mine(&second[height-1].Header, chain.Height(height), 1, 1, txs))
	}
	return first, second
}

// life is an index and its node, with the answers that it must come to.
type life struct {
	setup
	model *model.Model
}

// finish serves the index, and checks every answer and every row.
func (l life) finish(t *testing.T) {
	t.Helper()
	st := start(t, l.setup)
	defer st.stop()
	st.expect(l.model)
	st.verify()
}

// crashLife takes an index through every phase with two kills in each. It calls
// stopped after each kill, with the phase that it fell in, and after each clean stop.
func crashLife(t *testing.T, seed uint64, dir string, stopped func(l life, phase string)) {
	r := rand.New(rand.NewPCG(seed, 0))
	first, second := crashChains(seed)
	sim := rigtest.Simnode(t, chain.Regtest, first)
	l := life{setup{dir: dir, node: &sim.RPC, undoBlocks: victimUndoBlocks}, rigtest.Model(t, first)}
	mergeShare := []float64{0, 100}[seed%2] // a merge into the base, or a fold into the young tier
	crashIn := func(phase string, within time.Duration) {
		// The smaller buffers are flushed at nearly every commit, so a kill often leaves several logs.
		for _, buffers := range []size.Bytes{size.MiB, smallStore.WriteBuffers} {
			v := victim{dir, sim.Addr, sim.CookieFile, buffers, phase == "fold", mergeShare, false}
			delay := time.Duration(r.Int64N(int64(within)))
			stopped(l, kill(t, v, phase, delay))
		}
	}
	finish := func() {
		l.finish(t)
		stopped(l, cleanStop)
	}
	crashIn("collect", 120*time.Millisecond)
	crashIn("index", 130*time.Millisecond)
	crashIn("apply", 15*time.Millisecond)
	finish()

	rigtest.Submit(t, &sim.RPC, second[len(first)-forkDepth:]...)
	mempool, err := sim.Mempool(t.Context())
	check(t, err)
	l.model = rigtest.Model(t, second, mempool...)
	crashIn("rollback", 50*time.Millisecond)
	finish()
	crashIn("fold", 300*time.Millisecond)
	finish()
}

// KILLS sets how many. They are spread over the phases, and each must get at least a tenth.
func TestKillsAtRandomMomentsEndInTheModelsAnswers(t *testing.T) {
	t.Parallel()
	rigtest.SkipIfShort(t)
	want := rigtest.Scale(t, "KILLS", 5)
	counts := map[string]int{}
	enough := func() bool {
		total := 0
		for _, phase := range phases {
			if counts[phase] < max(1, want/10) {
				return false
			}
			total += counts[phase]
		}
		return total >= want
	}
	for seed := uint64(0); !enough() && !t.Failed(); seed++ {
		if seed > uint64(want) {
			t.Fatalf("the kills keep missing a phase: %v", counts)
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			crashLife(t, seed, t.TempDir(), func(_ life, phase string) { counts[phase]++ })
		})
	}
	t.Log(counts)
}

// Once the first sync is over nothing in RocksDB's log is synced, so any end of it can be lost.
func TestALogCutShortLosesOnlyTheLastBlocks(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	t.Parallel()
	rigtest.SkipIfShort(t)
	blocks, _ := crashChains(1)
	for seed := range uint64(2) {
		sim := rigtest.Simnode(t, chain.Regtest, blocks[:130])
		s := setup{dir: t.TempDir(), node: &sim.RPC, undoBlocks: 5}
		start(t, s).stop()
		st := start(t, s)
		for _, block := range blocks[130:] {
			rigtest.Submit(t, &sim.RPC, block)
			st.follower.Deliver(node.Event{})
		}
		st.reach(rigtest.Model(t, blocks))
		st.stop()

		logs, _ := filepath.Glob(filepath.Join(s.dir, "index", "*.log"))
		info, err := os.Stat(slices.Max(logs))
		check(t, err)
		check(t, os.Truncate(slices.Max(logs), rand.New(rand.NewPCG(seed, 0)).Int64N(info.Size())))
		d, err := openDaemon(t.Context(), s)
		check(t, err)
		height := int(d.store.Tip().Height)
		if height < 129 || height >= len(blocks)-1 {
			t.Errorf("seed %d: reopened at height %d", seed, height)
		}
		d.close()
		st = start(t, s)
		st.expect(rigtest.Model(t, blocks))
		st.verify()
	}
}
