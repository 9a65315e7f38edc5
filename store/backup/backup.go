// Package backup copies an index out to a directory and back, under a manifest of checksums.
package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/disk"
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

func (m *Manifest) size() (total size.Bytes) {
	for _, f := range m.Files {
		total += f.Size
	}
	return total
}

// Write copies the index in the data directory from, which nothing may be writing, into to.
func Write(ctx context.Context, from, to string) (m Manifest, err error) {
	found, err := store.Inspect(ctx, from)
	if err != nil {
		return m, err
	}
	entries, err := os.ReadDir(store.Dir(from))
	if err != nil {
		return m, err
	}
	present, _ := os.ReadDir(to) // it need not exist
	if slices.ContainsFunc(present, func(e os.DirEntry) bool { return e.Name() != "lost+found" }) {
		return m, fmt.Errorf("%s is not empty; name a new or empty directory", to)
	}
	m = Manifest{Format: found.Format, Genesis: found.Genesis, Height: found.Tip.Height, Tip: found.Tip.Hash}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return m, err
		}
		m.Files = append(m.Files, File{Name: entry.Name(), Size: size.Bytes(info.Size())})
	}
	m.Files, err = m.copyIndex(ctx, from, to)
	if err != nil {
		return m, err
	}
	text, err := json.MarshalIndent(m, "", " ")
	if err != nil {
		return m, err
	}
	return m, disk.WriteFile(filepath.Join(to, manifestName), text, 0o600)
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

func altered(dir string, f File) error {
	return fmt.Errorf("%q in %s is missing or altered; copy or take the snapshot again", f.Name, store.Dir(dir))
}

// Extract copies the snapshot in from into the data directory to, checking every file.
func (m *Manifest) Extract(ctx context.Context, from, to string) error {
	copied, err := m.copyIndex(ctx, from, to)
	if err != nil {
		return err
	}
	for i, f := range m.Files {
		if copied[i] != f {
			return altered(from, f)
		}
	}
	found, err := store.Inspect(ctx, to)
	if err != nil {
		return err
	}
	if found.Genesis != m.Genesis || found.Tip.Hash != m.Tip {
		return fmt.Errorf("the manifest in %s is not that of its index; copy or take the snapshot again", from)
	}
	return nil
}

// copyIndex copies m's files durably, and describes what it copied. If it fails it leaves no index in to.
func (m *Manifest) copyIndex(ctx context.Context, from, to string) ([]File, error) {
	if err := os.MkdirAll(store.Dir(to), 0o700); err != nil {
		return nil, err
	}
	copied, err := m.copyFiles(ctx, from, to)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(store.Dir(to)))
	}
	return copied, nil
}

func (m *Manifest) copyFiles(ctx context.Context, from, to string) (copied []File, err error) {
	if err := disk.Need(to, m.size()); err != nil {
		return nil, err
	}
	for _, listed := range m.Files {
		f, err := copyFile(store.Dir(from), store.Dir(to), listed.Name)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		copied = append(copied, f)
	}
	return copied, disk.Sync(store.Dir(to))
}

func copyFile(from, to, name string) (File, error) {
	in, err := os.Open(filepath.Join(from, name))
	if err != nil {
		return File{}, err
	}
	defer in.Close()
	out, err := os.OpenFile(filepath.Join(to, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return File{}, err
	}
	sum := sha256.New()
	written, err := io.Copy(io.MultiWriter(out, sum), in)
	err = errors.Join(err, out.Sync(), out.Close())
	return File{name, size.Bytes(written), hex.EncodeToString(sum.Sum(nil))}, err
}
