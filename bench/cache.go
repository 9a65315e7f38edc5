package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
)

// cached gives a directory that fill has written, now or in an earlier run with the same programs.
// Under each name only the latest is kept, since they are large.
func (b *bench) cached(name string, programs []string, fill func(dir string) error) (string, error) {
	key, err := hashFiles(programs)
	if err != nil {
		return "", err
	}
	parent := filepath.Join(b.dir, name)
	dir := filepath.Join(parent, key)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	log.Printf("making %s; later runs reuse it", dir)
	draft := filepath.Join(parent, "draft")
	if err := emptyDir(parent); err != nil {
		return "", err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return "", err
	}
	if err := fill(draft); err != nil {
		return "", err
	}
	return dir, os.Rename(draft, dir)
}

func hashFiles(paths []string) (string, error) {
	hash := sha256.New()
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil)), nil
}

// freshCopy gives a server a data directory of its own, with what from holds.
func (b *bench) freshCopy(name, from string) (string, error) {
	dir, err := b.freshDataDir(name)
	if err != nil {
		return "", err
	}
	return dir, cloneDir(from, dir)
}

// cloneDir links RocksDB's tables, which never change, and copies the other files.
func cloneDir(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		source := filepath.Join(from, name)
		target := filepath.Join(to, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, 0o700)
		case filepath.Ext(name) == ".sst":
			return os.Link(source, target)
		}
		return copyFile(source, target)
	})
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// warm reads every file under dir, so that no server is the first to bring it into the kernel's cache.
func warm(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return copyFile(path, os.DevNull)
	})
}
