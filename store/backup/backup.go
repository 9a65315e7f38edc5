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
	if present, _ := os.ReadDir(to); slices.ContainsFunc(present, func(e os.DirEntry) bool { return e.Name() != "lost+found" }) {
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
	if m.Files, err = m.copyIndex(ctx, from, to); err != nil {
		return m, err
	}
	text, err := json.MarshalIndent(m, "", " ")
	return m, errors.Join(err, disk.WriteFile(filepath.Join(to, manifestName), text, 0o600))
}

// Read loads a snapshot's manifest, and checks that every file is there at its size.
func Read(dir string) (m Manifest, err error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil || len(m.Files) == 0 {
		return m, fmt.Errorf("%s is not a whole snapshot, as its manifest is missing or damaged (%w); copy or take it again", dir, cmp.Or(err, errors.New("it lists no files")))
	} else if m.Format > store.FormatVersion {
		return m, fmt.Errorf("%w: %s holds format %d and this build reads format %d; upgrade electrod", store.ErrFormat, dir, m.Format, store.FormatVersion)
	}
	for _, f := range m.Files {
		if info, err := os.Stat(filepath.Join(store.Dir(dir), f.Name)); err != nil || f.Name != filepath.Base(f.Name) || size.Bytes(info.Size()) != f.Size {
			return m, altered(dir, f)
		}
	}
	return m, nil
}

func altered(dir string, f File) error {
	return fmt.Errorf("%q in %s is missing or altered; copy or take the snapshot again", f.Name, store.Dir(dir))
}

// Extract copies the snapshot in from into the data directory to, checking every file.
func (m *Manifest) Extract(ctx context.Context, from, to string) error {
	copied, err := m.copyIndex(ctx, from, to)
	for i := 0; i < len(copied) && err == nil; i++ {
		if copied[i] != m.Files[i] {
			err = altered(from, m.Files[i])
		}
	}
	if err != nil {
		return err
	}
	if found, err := store.Inspect(ctx, to); err != nil {
		return err
	} else if found.Genesis != m.Genesis || found.Tip.Hash != m.Tip {
		return fmt.Errorf("the manifest in %s is not that of its index; copy or take the snapshot again", from)
	}
	return nil
}

// copyIndex copies m's files durably, and describes what it copied. If it fails it leaves no index in to.
func (m *Manifest) copyIndex(ctx context.Context, from, to string) (copied []File, err error) {
	if err := os.MkdirAll(store.Dir(to), 0o700); err != nil {
		return nil, err
	}
	err = disk.Need(to, m.size())
	for i := 0; i < len(m.Files) && err == nil; i++ {
		var f File
		f, err = copyFile(store.Dir(from), store.Dir(to), m.Files[i].Name)
		copied, err = append(copied, f), cmp.Or(err, ctx.Err())
	}
	if err = cmp.Or(err, disk.Sync(store.Dir(to))); err != nil {
		return nil, errors.Join(err, os.RemoveAll(store.Dir(to)))
	}
	return copied, nil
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
	length, err := io.Copy(io.MultiWriter(out, sum), in)
	return File{name, size.Bytes(length), hex.EncodeToString(sum.Sum(nil))}, errors.Join(err, out.Sync(), out.Close())
}
