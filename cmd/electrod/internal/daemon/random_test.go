package daemon

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/simnode"
	"electrod/node"
	"electrod/store"
	"electrod/sync/live"
)

// lossyWire carries a node's announcements to whichever follower is running, and
// loses some. As on a real socket, a loss shows only with the next message.
type lossyWire struct {
	mu       sync.Mutex
	rand     *rand.Rand
	follower *live.Follower
	lost     bool
}

var eventKinds = map[simnode.Label]node.EventKind{
	simnode.BlockConnected: node.TipMoved, simnode.TxAdded: node.TxAdded, simnode.TxRemoved: node.TxRemoved,
}

func (w *lossyWire) announce(a simnode.Announcement) {
	w.send(node.Event{Kind: eventKinds[a.Label], TxID: a.TxID, Sequence: node.Sequence(a.Sequence), Complete: true})
}

func (w *lossyWire) send(e node.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.follower == nil || w.rand.IntN(6) == 0 {
		w.lost = true
		return
	}
	if w.lost {
		w.lost = false
		w.follower.Deliver(node.Event{Kind: node.Gap, Complete: true})
	}
	w.follower.Deliver(e)
}

// flush stands in for the next message, which a quiet node would send only much later.
func (w *lossyWire) flush() {
	for {
		w.send(node.Event{Kind: node.TipMoved, Complete: true})
		w.mu.Lock()
		lost := w.lost
		w.mu.Unlock()
		if !lost {
			return
		}
	}
}

func (w *lossyWire) connect(f *live.Follower) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.follower = f
	w.lost = true
}

// TRIAL_SEEDS sets how many seeds run.
func TestRandomHistoriesMatchTheModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(rigtest.Scale(t, "TRIAL_SEEDS", 1)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { walkRandomHistory(t, seed) })
	}
}

func walkRandomHistory(t *testing.T, seed uint64) {
	sim := rigtest.Simnode(t, chain.Regtest, []*wire.MsgBlock{chaingen.Genesis()})
	walk := rigtest.NewWalk(t, &sim.RPC, seed)
	zmq := &lossyWire{rand: rand.New(rand.NewPCG(seed, 1))}
	sim.Announce(zmq.announce)
	// With so few undo records, most reorgs go beyond them and many into packed pages.
	st := start(t, setup{node: &sim.RPC, undoBlocks: 2})
	zmq.connect(st.follower)

	restartIn := func(dir string) bool {
		st.stop()
		walk.Pay()
		walk.Reorg(walk.Rand.IntN(6))
		st = start(t, setup{dir: dir, node: &sim.RPC, undoBlocks: 2, budget: tiny})
		st.expect(walk.Model)
		zmq.connect(st.follower)
		return true
	}
	evict := func() bool {
		if len(walk.Mempool) == 0 {
			return false
		}
		victim := walk.Mempool[walk.Rand.IntN(len(walk.Mempool))]
		sim.Evict(victim.TxHash())
		walk.Refresh()
		return true
	}
	foldDuringAReorg := func() bool {
		folded := make(chan error)
		options := store.FoldOptions{MergeShare: walk.Rand.Float64()} // into either tier
		go func() { folded <- st.store.Fold(t.Context(), options) }()
		walk.Reorg(6)
		check(t, <-folded)
		return true
	}
	moves := append(walk.Moves(),
		rigtest.Move{Name: "evict", Weight: 2, Do: evict},
		rigtest.Move{Name: "fold", Weight: 2, Do: foldDuringAReorg},
		rigtest.Move{Name: "restart", Weight: 1, Restarts: true, Do: func() bool { return restartIn(st.dir) }},
		rigtest.Move{Name: "index afresh", Weight: 1, Restarts: true, Do: func() bool { return restartIn(t.TempDir()) }},
	)
	walk.Trial(116, moves, func() string { return st.addr }, zmq.flush)
	st.verify()
}
