package backup

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/disk"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/store"
)

// mostWorkers is enough to hash what the fastest disks read.
const mostWorkers = 16

// copier copies an index's files from one data directory to another, and goes on from where an earlier one stopped.
type copier struct {
	manifest *Manifest
	checked  bool // the manifest has checksums, which the files must match
	from, to string
	tracker  *progress.Tracker

	mu   sync.Mutex
	work progress.Work
}

// run describes the copies, in the manifest's order, once they are durable. It leaves its journal.
func (c *copier) run(ctx context.Context) ([]File, error) {
	if err := os.MkdirAll(c.to, 0o700); err != nil {
		return nil, err
	}
	kept, missing := c.sortOut(readJournal(c.to))
	journal, err := startJournal(c.to, kept) // before any file that the old one lists is replaced
	if err != nil {
		return nil, err
	}
	defer journal.close()
	if err := keepOnly(store.Dir(c.to), kept); err != nil {
		return nil, err
	}
	if err := disk.Need(c.to, totalSize(missing)); err != nil {
		return nil, err
	}

	height := c.manifest.Height
	c.work = progress.Work{Phase: progress.Copying, Height: height, Target: height, Unit: "B"}
	c.work.Total = int64(totalSize(c.manifest.Files))
	c.advance(totalSize(kept))
	copied, err := c.copyAll(ctx, missing, journal)
	if err != nil {
		return nil, err
	}
	return inOrderOf(c.manifest.Files, slices.Concat(kept, copied)), disk.Sync(store.Dir(c.to))
}

// sortOut divides the manifest's files into those that an earlier copy has finished, and the rest.
func (c *copier) sortOut(earlier map[string]File) (kept, missing []File) {
	for _, f := range c.manifest.Files {
		done, listed := earlier[f.Name]
		if listed && c.stillHolds(done, f) {
			kept = append(kept, done)
		} else {
			missing = append(missing, f)
		}
	}
	return kept, missing
}

// stillHolds reports whether an earlier copy is one of the file that is now wanted.
func (c *copier) stillHolds(done, wanted File) bool {
	copied := filepath.Join(store.Dir(c.to), wanted.Name)
	info, err := os.Stat(copied)
	if err != nil || size.Bytes(info.Size()) != wanted.Size {
		return false
	}
	if c.checked {
		return done == wanted
	}
	original := filepath.Join(store.Dir(c.from), wanted.Name)
	return filepath.Ext(wanted.Name) == ".sst" && sameTable(original, copied, wanted.Size)
}

// sameTable compares two tables of one length. A table never changes, but another index may use its name.
// Its end holds its properties, among them the random ID of the session that wrote it.
func sameTable(a, b string, length size.Bytes) bool {
	endOfA, errA := readEnd(a, length)
	endOfB, errB := readEnd(b, length)
	return errA == nil && errB == nil && bytes.Equal(endOfA, endOfB)
}

func readEnd(path string, length size.Bytes) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	end := make([]byte, min(length, 64*size.KiB))
	_, err = file.ReadAt(end, int64(length)-int64(len(end)))
	return end, err
}

// keepOnly makes dir a directory that holds no other files.
func keepOnly(dir string, kept []File) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	keep := byName(kept)
	for _, entry := range entries {
		if _, isKept := keep[entry.Name()]; isKept {
			continue
		}
		if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// copyAll has at least two workers, so that one copies while another waits for its file to be durable.
func (c *copier) copyAll(ctx context.Context, files []File, journal *journal) ([]File, error) {
	copied := make([]File, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0)+1, mostWorkers))
	for i, wanted := range files {
		group.Go(func() (err error) {
			copied[i], err = copyFile(ctx, store.Dir(c.from), store.Dir(c.to), wanted, c.advance)
			if err != nil {
				return err
			}
			if c.checked && copied[i] != wanted {
				return altered(c.from, wanted)
			}
			return journal.add(copied[i])
		})
	}
	return copied, group.Wait()
}

func (c *copier) advance(by size.Bytes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.work.Done += int64(by)
	c.tracker.Set(c.work)
}

func byName(files []File) map[string]File {
	named := map[string]File{}
	for _, f := range files {
		named[f.Name] = f
	}
	return named
}

func inOrderOf(order, files []File) (ordered []File) {
	named := byName(files)
	for _, f := range order {
		ordered = append(ordered, named[f.Name])
	}
	return ordered
}
