package daemon

import (
	"bufio"
	"context"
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

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/simnode"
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

// runVictim syncs to the node's tip, printing the name of each phase as it enters it.
func runVictim(spec string) {
	fields := strings.Split(spec, "\n")
	budget := bulk.Budget{Fetchers: 3, Mergers: 2, Memory: 400 << 10, Checkpoint: 10 * time.Millisecond}
	rpc := &rig.RPC{Network: chain.Regtest, Addr: fields[1], CookieFile: fields[2]}
	s := setup{dir: fields[0], node: rpc, budget: budget, undoBlocks: victimUndoBlocks}
	d, err := openDaemon(context.Background(), s)
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	must(err)
	announce := func(view.Change) {
		snap := d.store.Snapshot()
		defer snap.Release()
		if saved := snap.ResumeState(); saved != nil {
			fmt.Println([]string{"collect", "index", "index"}[saved[0]])
		}
	}
	d.feed.Listen(announce) // the first sync publishes a view as it starts, and at each commit
	follower, err := d.firstSync(context.Background())
	must(err)
	follower.Node = oneByOne{d.node}
	for more := true; more; {
		tip := d.store.Tip()
		hashes, err := d.node.BlockHashes(context.Background(), tip.Height, 1)
		must(err)
		if hashes[0] == tip.Hash {
			fmt.Println("apply")
		} else {
			fmt.Println("rollback")
		}
		more, err = follower.Step(context.Background())
		must(err)
	}
	if len(fields) > 3 {
		fmt.Println("fold")
		must(d.store.Fold(context.Background(), store.FoldOptions{}))
	}
	fmt.Println("done")
	os.Exit(0)
}

// kill runs a victim until delay after it enters a phase, and returns the phase that it died in.
func kill(t *testing.T, dir string, sim *simnode.Node, phase string, delay time.Duration) (last string) {
	t.Helper()
	cmd := exec.CommandContext(rigtest.Context(t), os.Args[0])
	cmd.Env = append(os.Environ(), victimVariable+"="+strings.Join([]string{dir, sim.Addr, sim.CookieFile}, "\n"))
	if phase == "fold" {
		cmd.Env[len(cmd.Env)-1] += "\nand fold"
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var timer *time.Timer
	for lines := bufio.NewScanner(out); lines.Scan(); {
		// Within a stage of the life below the phases only advance, so any later one will do too.
		if last = lines.Text(); timer == nil && slices.Index(phases, last) >= slices.Index(phases, phase) {
			timer = time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
			defer timer.Stop()
		}
	}
	if _ = cmd.Wait(); stderr.Len() > 0 || (timer == nil && last != "done") {
		t.Fatalf("the victim failed in %q: %s", last, stderr.String())
	}
	return last
}

var phases = []string{"collect", "index", "rollback", "apply", "fold"}

// crashChains are a chain, and a longer one that leaves it among the bulk-built blocks.
func crashChains(seed uint64) (first, second []*wire.MsgBlock) {
	first = rigtest.Chain(chaingen.Shape{Seed: seed, Txs: 2400, TxsPerBlock: 40})
	second = slices.Clone(first[:len(first)-victimUndoBlocks-10])
	for len(second) <= len(first) {
		var txs []*wire.MsgTx // the same ones, a block later, for as long as they spend no stale coinbase
		if height := len(second); height > len(first)-victimUndoBlocks-10 {
			txs = first[height-1].Transactions[1:]
		}
		second = append(second, chaingen.Mine(&second[len(second)-1].Header, chain.Height(len(second)), 1, 1, txs))
	}
	return first, second
}

// crashLife takes an index through every phase with a crash of some kind in each,
// and counts where they fell.
func crashLife(t *testing.T, seed uint64, dir string, counts map[string]int, afterKill func(phase string)) {
	r := rand.New(rand.NewPCG(seed, 0))
	first, second := crashChains(seed)
	sim := rigtest.Simnode(t, chain.Regtest, first)
	crashIn := func(phase string, within time.Duration) {
		for range 2 {
			died := kill(t, dir, sim, phase, time.Duration(r.Int64N(int64(within))))
			counts[died]++
			afterKill(died)
		}
	}
	finish := func(blocks []*wire.MsgBlock) {
		st := start(t, setup{dir: dir, node: &sim.RPC, undoBlocks: victimUndoBlocks})
		defer st.stop()
		mempool, err := sim.Mempool(t.Context())
		check(t, err)
		st.expect(rigtest.Model(t, blocks, mempool...))
		st.verify()
	}
	crashIn("collect", 120*time.Millisecond)
	crashIn("index", 130*time.Millisecond)
	crashIn("apply", 15*time.Millisecond)
	finish(first)
	rigtest.Submit(t, &sim.RPC, second[len(first)-victimUndoBlocks-10:]...)
	crashIn("rollback", 50*time.Millisecond)
	finish(second)
	crashIn("fold", 300*time.Millisecond)
	finish(second)
}

// KILLS sets how many. They are spread over the phases, and each must get at least a tenth.
func TestKillsAtRandomMomentsEndInTheModelsAnswers(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector has nothing to see in a killed process")
	}
	want, counts := rigtest.Scale(t, "KILLS", 30), map[string]int{}
	enough := func() bool {
		total := 0
		for _, phase := range phases {
			if total += counts[phase]; counts[phase] < want/10 {
				return false
			}
		}
		return total >= want
	}
	for seed := uint64(0); !enough(); seed++ {
		if seed > uint64(want) {
			t.Fatalf("the kills keep missing a phase: %v", counts)
		}
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { crashLife(t, seed, t.TempDir(), counts, func(string) {}) }) {
			return
		}
	}
	t.Log(counts)
}

// Once the first sync is over nothing in RocksDB's log is synced, so any end of it can be lost.
func TestALogCutShortLosesOnlyTheLastBlocks(t *testing.T) {
	blocks, _ := crashChains(1)
	for seed := range uint64(4) {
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
		if height := int(d.store.Tip().Height); height < 129 || height >= len(blocks)-1 {
			t.Errorf("seed %d: reopened at height %d", seed, height)
		}
		d.close()
		st = start(t, s)
		st.expect(rigtest.Model(t, blocks))
		st.verify()
	}
}
