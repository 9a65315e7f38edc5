package bulk

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/store"
)

// memoryNode serves a generated chain from memory, which leaves only the sync's own work to measure.
type memoryNode struct {
	hashes []chain.BlockHash
	blocks map[chain.BlockHash][]byte
}

func newMemoryNode(shape chaingen.Shape) *memoryNode {
	n := &memoryNode{blocks: map[chain.BlockHash][]byte{}}
	n.add(chaingen.Bytes(chaingen.Genesis()))
	for block := range chaingen.Generate(shape) {
		n.add(chaingen.Bytes(block))
	}
	return n
}

func (n *memoryNode) add(raw []byte) {
	hash := (*chain.Header)(raw).Hash()
	n.hashes = append(n.hashes, hash)
	n.blocks[hash] = raw
}

func (n *memoryNode) Status(context.Context) (node.Status, error) {
	return node.Status{Height: chain.Height(len(n.hashes) - 1)}, nil
}

func (n *memoryNode) TxCount(context.Context) (chain.TxNum, error) { return 0, nil }

func (n *memoryNode) BlockHashes(_ context.Context, from chain.Height, count int) ([]chain.BlockHash, error) {
	return n.hashes[from:][:count], nil
}

func (n *memoryNode) Block(_ context.Context, hash chain.BlockHash, into *chain.Block) error {
	return into.Parse(append(into.Raw[:0], n.blocks[hash]...))
}

// wholeNode is a node that serves its own blocks.
type wholeNode interface {
	Node
	Blocks
}

// newSync prepares the first sync of a new index, whose Store the caller must close.
func newSync(t testing.TB, source wholeNode, budget Budget) *Sync {
	genesis, err := chain.Regtest.Genesis()
	check(t, err)
	dir := t.TempDir()
	options := store.Options{Cache: 2 * size.MiB, WriteBuffers: 8 * size.MiB, BackgroundJobs: 1}
	index, err := store.Open(dir, genesis, options)
	check(t, err)
	log := slog.New(slog.DiscardHandler)
	return &Sync{
		Store: index, Node: source, Blocks: source, Monitor: node.NewMonitor(log), DataDir: dir,
		Budget: budget, Progress: new(progress.Tracker), Log: log, Committed: func() {},
	}
}

func BenchmarkFirstSync(b *testing.B) {
	txs := rigtest.Scale(b, "SYNC_TXS", 500_000)
	benchmarkFirstSync(b, newMemoryNode(chaingen.Shape{Txs: txs, TxsPerBlock: 2500}), txs)
}

func benchmarkFirstSync(b *testing.B, source wholeNode, txs int) {
	heap := size.Bytes(rigtest.Scale(b, "SYNC_HEAP_MIB", 200)) * size.MiB
	var cpu time.Duration
	for b.Loop() {
		s := newSync(b, source, NewBudget(heap))
		before := rigtest.CPUTime(b)
		check(b, s.Run(b.Context()))
		cpu += rigtest.CPUTime(b) - before
		s.Store.Close()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*txs), "ns/tx")
	b.ReportMetric(float64(cpu)/float64(b.N*txs), "cpu-ns/tx")
}
