// Package blockfiles reads blocks and transactions from the blk*.dat files of Bitcoin Core or Knots.
//
// The node keeps each block's position in a LevelDB that only it may open, so positions are learnt by scanning. They
// are hints: the node says which blocks are wanted, the caller checks every byte that it uses, and whatever is not
// found here is asked of the node. docs/block-files.md has the reasons and the formats.
package blockfiles

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
)

// Options say where the files are.
type Options struct {
	Dirs    []string // the first that holds the network's block files is used
	Chosen  bool     // by the operator, so that not finding any is worth a warning
	Network *chain.Network
	Saved   string // the file that keeps positions over restarts
	Log     *slog.Logger
}

// Files implements node.LocalBlocks. It holds no file open between reads, so what the node prunes is freed at once.
type Files struct {
	options Options

	// mu guards what readers need, and is never held while waiting for the disk. To write, hold scanning too,
	// except to remove a position.
	mu        sync.RWMutex
	dir       *Dir // nil while none can be read
	positions table
	state     State

	// scanning guards the rest, and is held for a few files at a time.
	scanning sync.Mutex
	files    []*fileState // in rising order of number
	reviewed time.Time
	saved    time.Time
	unsaved  bool

	inBackground atomic.Bool // Run has started
	missed       wait.Signal // wakes Run

	sayUnusable, sayUnreadable, sayMissing, sayDistrusted, sayUnsaved sync.Once
}

// State is how far the files can be used.
type State struct {
	Dir            string // "" while none can be read
	Problem        error  // why not, or why some files cannot be
	Files, Scanned int
}

// Open lists the files and recalls what is known of them. Should there be none to read, it keeps looking.
func Open(o Options) *Files {
	f := &Files{options: o, missed: wait.NewSignal(), saved: time.Now()}
	f.review()
	return f
}

// Close saves the positions. Run must have returned.
func (f *Files) Close() {
	f.scanning.Lock()
	defer f.scanning.Unlock()
	f.save()
}

// State does not wait for the disk.
func (f *Files) State() State {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.state
}

// ReadBlock reads a block into dst's memory, unchecked. It scans a few files for one whose position is not known.
func (f *Files) ReadBlock(hash chain.BlockHash, dst []byte) ([]byte, bool) {
	dir, at, found := f.locate(hash)
	if !found {
		f.search(hash)
		dir, at, found = f.locate(hash)
	}
	if !found {
		f.miss()
		return nil, false
	}
	raw, err := dir.readBlock(at, dst)
	if err != nil {
		f.readFailed(hash, err)
		return nil, false
	}
	return raw, true
}

// ReadPart reads a range of a block with one read, unchecked. It never waits for a scan.
func (f *Files) ReadPart(hash chain.BlockHash, offset, size int) ([]byte, bool) {
	dir, at, found := f.locate(hash)
	if !found {
		f.miss()
		return nil, false
	}
	part := make([]byte, size)
	if err := dir.readPart(at, offset, part); err != nil {
		f.readFailed(hash, err)
		return nil, false
	}
	return part, true
}

// Distrust stops using a copy of a block until its file changes.
func (f *Files) Distrust(hash chain.BlockHash, cause error) {
	f.mu.Lock()
	dir := f.dir
	at, found := f.positions.removeLatest(keyOf(hash))
	f.mu.Unlock()
	if !found {
		return
	}
	f.missed.Notify()
	f.sayDistrusted.Do(func() {
		const text = "a block file does not hold what it should; asking the node instead, and not saying so again"
		f.options.Log.Warn(text, "file", dir.fileName(at.file), "offset", at.offset, "error", cause)
	})
}

func (f *Files) locate(hash chain.BlockHash) (dir *Dir, at position, found bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	at, found = f.positions.latest(keyOf(hash))
	return f.dir, at, found
}

// readFailed keeps the position if the fault may pass, as a lack of descriptors does.
func (f *Files) readFailed(hash chain.BlockHash, err error) {
	switch {
	case isMalformed(err):
		f.Distrust(hash, err)
	case isGone(err):
		f.miss()
	default:
		f.missed.Notify()
		f.reportUnreadable(err)
	}
}

func (f *Files) miss() {
	f.missed.Notify()
	state := f.State()
	if state.Dir == "" || state.Scanned < state.Files {
		return
	}
	f.sayMissing.Do(func() {
		const text = "a block is not in the block files; asking the node instead, and not saying so again"
		f.options.Log.Info(text, "dir", state.Dir)
	})
}

func (f *Files) reportUnreadable(err error) {
	f.sayUnreadable.Do(func() {
		const text = "a block file cannot be read; asking the node instead, and not saying so again"
		f.options.Log.Warn(text, "error", fmt.Errorf("%w; %s", err, seeDoctor))
	})
}

const seeDoctor = "electrod doctor says what to change"
