// Package bulk is the first sync, which never reads the index it is writing.
//
// It collects blocks into sorted runs, joins spends to outputs, and builds
// finished table files from the result. docs/architecture.md gives the reasons.
package bulk

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
)

// Node is the part of a node that the first sync needs.
type Node interface {
	Status(context.Context) (node.Status, error)
	TxCount(context.Context) (chain.TxNum, error)
	BlockHashes(ctx context.Context, from chain.Height, count int) ([]chain.BlockHash, error)
}

// Blocks is where the first sync reads blocks.
type Blocks interface {
	Block(ctx context.Context, hash chain.BlockHash, into *chain.Block) error
}

// Budget is what the sync may use. None of it depends on the chain's length.
type Budget struct {
	Fetchers int        // blocks in flight
	Extra    int        // more of those, for a source that is far away
	Mergers  int        // shards being merged at once
	Memory   size.Bytes // for the window, sort buffers and read buffers
	// Checkpoint is the time between commits of the resume state, and so the collecting
	// that a kill can lose. Each commit empties the window, so they should be minutes apart.
	Checkpoint time.Duration
}

// perFetcher is a full block, parsed, and its records.
const perFetcher = 8 * size.MiB

// NewBudget divides a share of Go's heap.
func NewBudget(heap size.Bytes) Budget {
	cores := runtime.GOMAXPROCS(0)
	// Two fetchers more than cores keep those busy while the node works; more
	// than eight would crowd other programs out of its work queue.
	fetchers := max(1, min(cores+2, 8, int(heap/4/perFetcher)))
	return Budget{
		Fetchers:   fetchers,
		Mergers:    min(cores, fetchers),
		Memory:     (heap - size.Bytes(fetchers)*perFetcher) * 3 / 4, // the rest is the collector's headroom
		Checkpoint: 3 * time.Minute,
	}
}

// WithInFlight has up to so many blocks in flight, as far as half of the budget's memory allows.
func (b Budget) WithInFlight(blocks int) Budget {
	b.Extra = max(0, min(blocks-b.Fetchers, int(b.Memory/2/perFetcher)))
	b.Memory -= size.Bytes(b.Extra) * perFetcher
	return b
}

// PeakDisk estimates the most that the first sync takes, from the size of the node's
// block files. On the benchmark chains it is a sixth to a fifth.
func PeakDisk(nodeSize size.Bytes) size.Bytes { return nodeSize / 5 }

const runsDir = "runs"

// DiskUse is the size of the sync's own files, passing over any that vanish while it looks.
func DiskUse(dataDir string) (total size.Bytes) {
	entries, _ := os.ReadDir(filepath.Join(dataDir, runsDir))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += size.Bytes(info.Size())
		}
	}
	return total
}

// Sync is one run of the first sync.
type Sync struct {
	Store      *store.Store
	Node       Node
	Blocks     Blocks
	Monitor    *node.Monitor
	DataDir    string
	UndoBlocks int // how far behind the node's tip to stop
	Budget     Budget
	Progress   *progress.Tracker
	Log        *slog.Logger
	// Committed is called after each step that a restart would not repeat.
	Committed func()
}

// Run takes the index from wherever the first sync stands to its end. After any
// error, calling it again resumes from the last commit.
func (s *Sync) Run(ctx context.Context) error {
	dir := filepath.Join(s.DataDir, runsDir)
	for {
		snap := s.Store.Snapshot()
		saved := snap.ResumeState()
		snap.Release()
		if saved == nil {
			return os.RemoveAll(dir)
		}
		w, err := resume(s, dir, saved)
		if err != nil {
			return err
		}
		switch w.Stage {
		case collecting:
			err = w.collect(ctx)
		case joining:
			err = w.join(ctx)
		case building:
			err = w.build(ctx)
		}
		if errors.Is(err, store.ErrNotNext) {
			s.Log.Info("the node changed branches; going back to the last commit")
			err = wait.Sleep(ctx, time.Second)
		}
		if err != nil {
			return err
		}
		debug.FreeOSMemory() // each stage has the whole budget
	}
}

// IsUnfinished reports whether an index is still in its first sync.
func IsUnfinished(index *store.Store) bool {
	snap := index.Snapshot()
	defer snap.Release()
	return snap.ResumeState() != nil
}
