// Package disk has the few file-system operations that need care: durability,
// free space and locking.
package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"electrod/internal/size"
)

// ErrFull marks a write that failed, or was not tried, for lack of space.
var ErrFull = errors.New("the disk is full")

// IsFull reports whether err will go away once space is freed.
func IsFull(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Free is the space left for this user on dir's file system.
func Free(dir string) (size.Bytes, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, fmt.Errorf("measuring free space in %s: %w", dir, err)
	}
	return size.Bytes(fs.Bavail) * size.Bytes(fs.Bsize), nil
}

// Need fails with ErrFull unless dir has so much room.
func Need(dir string, room size.Bytes) error {
	free, err := Free(dir)
	if err == nil && free < room {
		return fmt.Errorf("%w: %s has %s free and the next step needs %s", ErrFull, dir, free, room)
	}
	return err
}

// Sync makes a file's content, or a directory's entries, durable.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Rename moves a synced file or directory into place durably.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// WriteFile replaces path so that a crash leaves the old content or the new.
func WriteFile(path string, content []byte, mode os.FileMode) error {
	draft := path + ".new"
	if err := os.WriteFile(draft, content, mode); err != nil {
		return err
	}
	if err := Sync(draft); err != nil {
		return err
	}
	return Rename(draft, path)
}

// ErrLocked means that another process holds a directory.
var ErrLocked = errors.New("in use by another electrod")

// LockedDir is an open directory that this process has claimed.
type LockedDir struct{ *os.File }

// Close gives the claim up. Closing alone would not: a child between its fork and its exec shares the descriptor.
func (d *LockedDir) Close() error {
	return errors.Join(unix.Flock(int(d.Fd()), unix.LOCK_UN), d.File.Close())
}

// Lock claims dir until the result is closed or the process ends. The
// lock is on the directory itself, so taking it writes nothing.
func Lock(dir string) (*LockedDir, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s is %w; stop that one, or set another data_dir", dir, ErrLocked)
		}
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return &LockedDir{f}, nil
}
