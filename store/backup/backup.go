// Package backup copies an index out to a directory and back, under a manifest of checksums.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/store"
)

// manifestName is written last, so a snapshot that was interrupted has none.
const manifestName = "manifest.json"

// Manifest describes a snapshot.
type Manifest struct {
	Format  uint32          `json:"format"`
	Genesis chain.BlockHash `json:"genesis"`
	Height  chain.Height    `json:"height"`
	Tip     chain.BlockHash `json:"tip"`
	Files   []File          `json:"files"`
}

// File is one of the index's.
type File struct {
	Name   string     `json:"name"`
	Size   size.Bytes `json:"size"`
	SHA256 string     `json:"sha256"`
}

func totalSize(files []File) (total size.Bytes) {
	for _, f := range files {
		total += f.Size
	}
	return total
}

// Write copies the index in the data directory from, which nothing may be writing, into to. If that
// holds an unfinished snapshot, it keeps the tables that the index still has.
func Write(ctx context.Context, from, to string, tracker *progress.Tracker) (m Manifest, err error) {
	m, err = describe(ctx, from)
	if err != nil {
		return m, err
	}
	release, err := claim(to)
	if err != nil {
		return m, err
	}
	defer release()
	c := copier{manifest: &m, from: from, to: to, tracker: tracker}
	m.Files, err = c.run(ctx)
	if err != nil {
		return m, err
	}
	text, err := json.MarshalIndent(m, "", " ")
	if err != nil {
		return m, err
	}
	if err := disk.WriteFile(filepath.Join(to, manifestName), text, 0o600); err != nil {
		return m, err
	}
	return m, removeJournal(to)
}

// describe makes the manifest of an index, without the checksums.
func describe(ctx context.Context, dataDir string) (m Manifest, err error) {
	found, err := store.Inspect(ctx, dataDir)
	if err != nil {
		return m, err
	}
	entries, err := os.ReadDir(store.Dir(dataDir))
	if err != nil {
		return m, err
	}
	m = Manifest{Format: found.Format, Genesis: found.Genesis, Height: found.Tip.Height, Tip: found.Tip.Hash}
	for _, entry := range entries {
		name := entry.Name()
		if name == "LOCK" || strings.HasPrefix(name, "LOG") || entry.IsDir() { // no part of the data
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return m, err
		}
		m.Files = append(m.Files, File{Name: name, Size: size.Bytes(info.Size())})
	}
	return m, nil
}

// claim takes a directory that is new, empty, or holds an unfinished snapshot.
func claim(dir string) (release func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := disk.Lock(dir)
	if errors.Is(err, disk.ErrLocked) { // a network file system may have no such locks, which is no reason to refuse it
		return nil, fmt.Errorf("%s is %w; name another directory", dir, disk.ErrLocked)
	}
	release = func() { _ = lock.Close() }
	if err := checkUnused(dir); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func checkUnused(dir string) error {
	present, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	isJournal := func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), journalName) }
	isFile := func(e os.DirEntry) bool { return e.Name() != "lost+found" }
	switch {
	case slices.ContainsFunc(present, isJournal):
		return os.RemoveAll(filepath.Join(dir, manifestName)) // there if only the journal was left to remove
	case slices.ContainsFunc(present, isFile):
		return fmt.Errorf("%s is not empty; name a new or empty directory", dir)
	}
	return nil
}

// Read loads a snapshot's manifest, and checks that every file is there at its size.
func Read(dir string) (Manifest, error) {
	m, err := readManifest(dir)
	if err != nil {
		const problem = "is not a whole snapshot, as its manifest is missing or damaged"
		return m, fmt.Errorf("%s %s (%w); copy or take it again", dir, problem, err)
	}
	if err := store.CheckFormat(dir, m.Format); err != nil {
		return m, err
	}
	for _, f := range m.Files {
		info, err := os.Stat(filepath.Join(store.Dir(dir), f.Name))
		if err != nil || f.Name != filepath.Base(f.Name) || size.Bytes(info.Size()) != f.Size {
			return m, altered(dir, f)
		}
	}
	return m, nil
}

func readManifest(dir string) (m Manifest, err error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, err
	}
	if len(m.Files) == 0 {
		return m, errors.New("it lists no files")
	}
	return m, nil
}

// ErrAltered marks a snapshot that does not match its manifest.
var ErrAltered = errors.New("copy or take the snapshot again")

func altered(dir string, f File) error {
	return fmt.Errorf("%q in %s is missing or altered; %w", f.Name, store.Dir(dir), ErrAltered)
}

// Extract copies the snapshot in from into the data directory to, checking every file.
// It keeps the files that an unfinished call has left there.
func (m *Manifest) Extract(ctx context.Context, from, to string, tracker *progress.Tracker) error {
	c := copier{manifest: m, checked: true, from: from, to: to, tracker: tracker}
	if _, err := c.run(ctx); err != nil {
		return err
	}
	found, err := store.Inspect(ctx, to)
	if err != nil {
		return err
	}
	if found.Genesis != m.Genesis || found.Tip.Hash != m.Tip {
		return fmt.Errorf("the manifest in %s is not that of its index; %w", from, ErrAltered)
	}
	return nil
}
