package blockfiles

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
)

const (
	// filesAtOnce leaves half of the reads that a slow disk does at once to others.
	filesAtOnce = 4
	// batchesPerSearch covers the 1,024 blocks by which a syncing node's downloads can be out of order.
	batchesPerSearch = 4

	leastBetweenReviews = 10 * time.Second
	mostBetweenReviews  = 10 * time.Minute
	leastBetweenSaves   = 10 * time.Minute // while a scan is under way
)

// fileState is what is known of one file.
type fileState struct {
	number  fileNumber
	scanned stamp // when it was last scanned whole; zero if never
	end     int64 // of its last known block
	due     bool  // for a whole scan
	err     error // of the last one
}

// Run keeps the positions complete until ctx ends, starting with the newest files.
//
// Until it is called, files are scanned only as ReadBlock needs them, starting with the oldest. That suits the first
// sync, which then finds in the page cache whatever the scan has read.
func (f *Files) Run(ctx context.Context) {
	f.inBackground.Store(true)
	for {
		f.Scan(ctx)
		if wait.Sleep(ctx, leastBetweenReviews) != nil {
			return
		}
		select {
		case <-f.missed:
		case <-time.After(mostBetweenReviews):
		case <-ctx.Done():
			return
		}
	}
}

// Scan brings the positions up to date with the directory, and saves them.
func (f *Files) Scan(ctx context.Context) {
	f.withScanning(f.review)
	for more := true; more && ctx.Err() == nil; {
		f.withScanning(func() { more = f.scanBatch() })
	}
	f.withScanning(f.save)
}

func (f *Files) withScanning(do func()) {
	f.scanning.Lock()
	defer f.scanning.Unlock()
	do()
}

// search scans where a block is most likely to be, for a bounded time.
func (f *Files) search(hash chain.BlockHash) {
	f.scanning.Lock()
	defer f.scanning.Unlock()
	known := func() bool {
		_, _, found := f.locate(hash)
		return found
	}
	if known() { // by another search, meanwhile
		return
	}
	f.followWriter()
	for range batchesPerSearch {
		if known() {
			return
		}
		if f.scanBatch() {
			continue
		}
		if f.inBackground.Load() || time.Since(f.reviewed) < leastBetweenReviews {
			return
		}
		f.review()
	}
}

// followWriter learns what the node has appended: blocks to its newest file, and then files.
func (f *Files) followWriter() {
	if len(f.files) == 0 {
		return
	}
	newest := f.files[len(f.files)-1]
	// New files come first, as one that exists shows that nothing more will be added to the one before.
	for number := newest.number; number < math.MaxUint16; number++ {
		if _, err := f.dir.stamp(number + 1); err != nil {
			break
		}
		f.files = append(f.files, &fileState{number: number + 1, due: true})
	}
	if !newest.due && newest.err == nil {
		result := f.dir.scanTail(newest.number, newest.end)
		if result.err == nil { // otherwise the next whole scan reports it
			newest.end = result.end
			f.replace(nil, result.found)
		}
	}
	f.publishState(nil)
}

// scanBatch scans a few of the files that are due. It reports false if there were none.
func (f *Files) scanBatch() bool {
	batch := f.nextBatch()
	if len(batch) == 0 {
		return false
	}
	results := make([]scanResult, len(batch))
	var scans sync.WaitGroup
	for i, file := range batch {
		scans.Go(func() { results[i] = f.dir.scanWhole(file.number) })
	}
	scans.Wait()

	var rescanned []fileNumber
	var found []entry
	for i, file := range batch {
		result := results[i]
		file.due = false
		if isGone(result.err) {
			continue
		}
		file.err = result.err
		if result.err != nil {
			f.reportUnreadable(result.err)
			continue
		}
		if file.end > 0 {
			rescanned = append(rescanned, file.number)
		}
		// The newest file changes with every block, which is not worth a save.
		f.unsaved = f.unsaved || file.end == 0 || file != f.files[len(f.files)-1]
		file.scanned = result.stamp
		file.end = result.end
		found = append(found, result.found...)
	}
	f.replace(rescanned, found)
	f.publishState(nil)
	if time.Since(f.saved) > leastBetweenSaves {
		f.save()
	}
	return true
}

func (f *Files) nextBatch() (batch []*fileState) {
	order := slices.All(f.files)
	if f.inBackground.Load() {
		order = slices.Backward(f.files)
	}
	for _, file := range order {
		if file.due && len(batch) < filesAtOnce {
			batch = append(batch, file)
		}
	}
	return batch
}

// replace forgets the positions in some files and adds others, at one stroke for readers.
func (f *Files) replace(forgotten []fileNumber, found []entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.positions.removeFiles(forgotten)
	for _, e := range found {
		f.positions.add(e)
	}
}

// review lists the directory. It forgets the files that are gone, and marks as due those that have changed in any
// way: after a crash, the node writes over the blocks that it had not yet recorded.
func (f *Files) review() {
	f.reviewed = time.Now()
	dir, err := Find(f.options.Dirs, f.options.Network)
	var numbers []fileNumber
	if err == nil {
		numbers, err = dir.list()
	}
	if err != nil {
		f.save()
		f.adopt(nil)
		f.publishState(err)
		f.reportUnusable(err)
		return
	}
	if f.dir == nil || *f.dir != *dir {
		f.adopt(dir)
		f.options.Log.Info("reading the node's block files", "dir", dir.Path, "files", len(numbers))
	}

	before := map[fileNumber]*fileState{}
	for _, file := range f.files {
		before[file.number] = file
	}
	f.files = nil
	for _, number := range numbers {
		file := before[number]
		delete(before, number)
		if file == nil {
			file = &fileState{number: number}
		}
		now, err := dir.stamp(number)
		file.due = err != nil || file.err != nil || now != file.scanned
		f.files = append(f.files, file)
	}
	var gone []fileNumber
	for number := range before {
		gone = append(gone, number)
	}
	f.unsaved = f.unsaved || len(gone) > 0
	f.replace(gone, nil)
	f.publishState(nil)
}

// adopt starts again from what was saved of a directory, which may be nil.
func (f *Files) adopt(dir *Dir) {
	var positions table
	f.files = nil
	f.unsaved = false
	if dir != nil {
		f.files, positions = load(f.options.Saved, dir)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dir = dir
	f.positions = positions
}

func (f *Files) reportUnusable(err error) {
	level := slog.LevelInfo
	switch {
	case f.options.Chosen:
		level = slog.LevelWarn
	case errors.Is(err, ErrNoFiles): // as with a node on another machine
		level = slog.LevelDebug
	}
	f.sayUnusable.Do(func() {
		const text = "not reading the node's block files, which would be faster; " + seeDoctor
		f.options.Log.Log(context.Background(), level, text, "error", err)
	})
}

func (f *Files) publishState(problem error) {
	state := State{Problem: problem, Files: len(f.files)}
	if f.dir != nil {
		state.Dir = f.dir.Path
	}
	for _, file := range f.files {
		if file.err != nil {
			state.Problem = file.err
		} else if file.scanned != (stamp{}) {
			state.Scanned++
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state = state
}
