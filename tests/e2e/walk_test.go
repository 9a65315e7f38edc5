package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/sender"
)

// setUp is the features that a walk has together.
type setUp struct {
	blockFiles, rest, zmq bool
	pruned                bool
	fallback              bool
	fallbackPruned        bool
	silentPayments        bool
}

func drawSetUp(seed uint64) setUp {
	random := rand.New(rand.NewPCG(seed, 1))
	toss := func() bool { return random.IntN(2) == 0 }
	s := setUp{blockFiles: toss(), rest: toss(), zmq: toss(), pruned: toss(), fallback: toss(), silentPayments: toss()}
	s.fallbackPruned = s.pruned && s.fallback && toss()
	return s
}

// walk does random things to a server and its nodes. After each, every answer must be the model's or a documented
// error, and every subscriber must have been told.
type walk struct {
	*rigtest.Walk
	setUp
	t      *testing.T
	server server
	nodes  []*rig.Node // which are kept alike

	writeSettings func(format string, args ...any)
	subscribers   []*subscriber
	prunedThrough int // at least
	// forgottenThrough is what was pruned at the last start, and so is not in memory from a stranger's own request.
	forgottenThrough int

	receiver sender.Receiver
	purse    purse
	silent   map[string]string // the tweak of each silent payment, by txid
}

// WALK_SEEDS sets how many, and WALK_FROM the first.
func TestTheFeaturesTogetherFollowTheModel(t *testing.T) {
	t.Parallel()
	first := rigtest.Scale(t, "WALK_FROM", 1)
	for seed := first; seed < first+rigtest.Scale(t, "WALK_SEEDS", 4); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			startWalk(t, uint64(seed)).run()
		})
	}
}

func startWalk(t *testing.T, seed uint64) *walk {
	w := &walk{setUp: drawSetUp(seed), t: t, receiver: sender.NewReceiver("us"), silent: map[string]string{}}
	t.Logf("%+v", w.setUp)
	w.startNode(w.pruned)
	file, write := settingsFile(t)
	w.writeSettings = write
	args := []string{"--config", file, "--index.undo-blocks=3", "--limits.trusted=127.0.0.1"}
	args = append(args, fmt.Sprint("--pruning.manage=", w.pruned), fmt.Sprint("--index.silent-payments=",
		w.silentPayments))
	if !w.blockFiles {
		args = append(args, "--node.blocks-dir=")
	}
	if w.fallback {
		second := w.startNode(w.fallbackPruned)
		args = append(args, "--fallback.url", second.URL(), "--fallback.cookie-file", second.CookieFile)
	}

	w.Walk = rigtest.NewWalk(t, &w.nodes[0].RPC, seed)
	var filling *wire.MsgTx
	w.purse, filling = fillPurse(t, coinbaseCoin(t, w.Blocks, 1))
	mine(t, &w.nodes[0].RPC, w.Blocks, filling)
	w.Refresh()
	w.mirror()
	w.server = serve(t, &w.nodes[0].RPC, args...)
	return w
}

func (w *walk) startNode(pruned bool) *rig.Node {
	options := rig.NodeOptions{REST: w.rest, ZMQ: w.zmq, Args: []string{"-persistmempool=0", "-checkblockindex=0"}}
	if pruned {
		options.Args = append(options.Args, "-prune=1", "-fastprune")
	}
	node := rigtest.Bitcoind(w.t, options, nil)
	w.nodes = append(w.nodes, node)
	return node
}

// mirror gives every node the walk's blocks and mempool.
func (w *walk) mirror() {
	if !w.fallback {
		return
	}
	for _, node := range w.nodes {
		has, err := node.Chain(w.t.Context(), w.Blocks)
		check(w.t, err)
		shared := 0
		for shared < len(has) && has[shared].Header == w.Blocks[shared].Header {
			shared++
		}
		rigtest.Submit(w.t, &node.RPC, w.Blocks[shared:]...)
		for _, tx := range w.Mempool {
			check(w.t, node.Send(w.t.Context(), tx))
		}
	}
}

// run plays each move as often as its weight, in a random order.
func (w *walk) run() {
	var deck []rigtest.Move
	for _, move := range w.moves() {
		deck = append(deck, slices.Repeat([]rigtest.Move{move}, move.Weight)...)
	}
	w.Rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	w.verify()
	for step, move := range deck {
		w.t.Logf("step %d: %s", step, move.Name)
		move.Do()
		w.mirror()
		if move.Restarts {
			w.subscribers = nil
			w.forgottenThrough = w.prunedThrough
		}
		w.verify()
	}
	w.server.expectLogged("panic", 0)
}

func (w *walk) moves() []rigtest.Move {
	always := func(do func()) func() bool {
		return func() bool {
			do()
			return true
		}
	}
	weightIf := func(condition bool, weight int) int {
		if condition {
			return weight
		}
		return 0
	}
	return []rigtest.Move{
		{Name: "pay", Weight: 6, Do: w.Pay},
		{Name: "replace", Weight: 2, Do: w.Replace},
		{Name: "mine", Weight: 4, Do: w.Mine},
		{Name: "reorg", Weight: 2, Do: func() bool { return w.Reorg(1 + w.Rand.IntN(5)) }},
		{Name: "reload", Weight: 1, Do: always(w.reload)},
		{Name: "restart", Weight: 1, Do: always(w.restart), Restarts: true},
		{Name: "kill", Weight: 1, Do: always(w.kill), Restarts: true},
		{Name: "pay silently", Weight: weightIf(w.silentPayments, 3), Do: w.paySilently},
		{Name: "prune", Weight: weightIf(w.pruned, 1), Do: always(w.prune)},
		{Name: "fail over", Weight: weightIf(w.fallback, 1), Do: always(w.failOver)},
	}
}

func (w *walk) reload() {
	banner := fmt.Sprint("banner ", w.Rand.Uint32())
	w.writeSettings("banner = %q", banner)
	check(w.t, syscall.Kill(w.server.PID(), syscall.SIGHUP))
	w.server.awaitLog("changed=banner")
	w.server.expectResult(w.server.dial(), fmt.Sprintf("%q", banner), "server.banner")
}

// restart leaves a chain of payments in the mempool, for the server to restore.
func (w *walk) restart() {
	w.Pay()
	w.Pay()
	w.mirror()
	w.server.reach(w.Model)
	w.server.stop()
	w.server.serve()
}

// kill strikes while the server is taking a block, and then lets it miss a reorg.
func (w *walk) kill() {
	w.Mine()
	w.server.Kill()
	w.mirror()
	w.Reorg(2)
	w.mirror()
	w.server.serve()
}

func (w *walk) paySilently() bool {
	kind := sender.Kind(w.Rand.IntN(int(sender.Uncompressed)))
	tx, payment := w.purse.pay(w.receiver, sender.NoLabel, 0, kind)
	w.silent[payment.TxID] = payment.Tweak
	defer w.Refresh()
	return w.nodes[0].Send(w.t.Context(), tx) == nil // a reorg may have emptied the purse
}

func (w *walk) prune() {
	height := w.Height()
	w.Bury(keptByAnyNode + emptyBlocksInAFile)
	w.mirror()
	w.server.awaitPruning(&w.nodes[0].RPC, height)
	if w.fallbackPruned {
		w.server.awaitPruning(&w.nodes[1].RPC, height)
	}
	w.prunedThrough = height
}

// failOver mines a block that only the fallback has, while the first node is away.
func (w *walk) failOver() {
	first, second := w.nodes[0], w.nodes[1]
	first.Stop()
	w.UseNode(&second.RPC)
	mine(w.t, &second.RPC, w.Blocks, w.Mempool...)
	w.Refresh()
	w.server.reach(w.Model)
	check(w.t, first.Start(rigtest.Context(w.t)))
	w.mirror()
	w.UseNode(&first.RPC)
}

func (w *walk) verify() {
	w.server.reach(w.Model, w.Scripts...)
	facts := w.gatherFacts()
	if w.subscribers == nil {
		w.subscribers = []*subscriber{w.subscribe(ownersIP), w.subscribe(strangersIP)}
	}
	for _, s := range w.subscribers {
		w.server.await(func() error { return s.matches(facts) })
		asker := asker{w, s.Client, s.ip, facts}
		asker.askEverything()
		s.followMore(asker)
	}
	if w.t.Failed() {
		w.t.FailNow()
	}
}
