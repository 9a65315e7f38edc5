// Package datadir looks after the data directory: its lock, its free space, and which index it holds.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/store"
)

// Dir is safe for concurrent use, but for Lock and Close.
type Dir struct {
	path    string
	network *chain.Network
	log     *slog.Logger

	lock      *disk.LockedDir
	inspected atomic.Pointer[store.Tip]
	full      atomic.Pointer[error] // while waiting for room
}

// New touches nothing.
func New(path string, network *chain.Network, log *slog.Logger) *Dir {
	return &Dir{path: path, network: network, log: log}
}

// File is the open directory, which must be locked.
func (d *Dir) File() *os.File { return d.lock.File }

// Close gives up the lock, if it is held.
func (d *Dir) Close() {
	if d.lock != nil {
		_ = d.lock.Close()
	}
}

// CheckWritable fails unless the directory could be written to, or made.
func (d *Dir) CheckWritable() error {
	dir := d.nearestDir()
	return explainDataDir(dir, unix.Access(dir, unix.W_OK))
}

// Make is where a directory that cannot be written to is found out.
func (d *Dir) Make() error {
	dir := d.path
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return explainDataDir(dir, err)
	}
	return d.CheckWritable()
}

func explainDataDir(dir string, err error) error {
	switch {
	case errors.Is(err, unix.EROFS):
		const cure = "set another data_dir, or under systemd add it to ReadWritePaths"
		return fmt.Errorf("%s is on a read-only file system; %s", dir, cure)
	case errors.Is(err, fs.ErrPermission):
		const cure = "change its owner, or set another data_dir"
		return fmt.Errorf("%s cannot be written by this user (id %d); %s", dir, os.Geteuid(), cure)
	case err != nil:
		return fmt.Errorf("%w; check data_dir", err)
	}
	return nil
}

// Lock does nothing if there is no directory, so that a start that is refused leaves nothing behind.
func (d *Dir) Lock() error {
	if d.lock != nil {
		return nil
	}
	lock, err := disk.Lock(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	d.lock = lock
	return refuseRoot(lock.File)
}

// refuseRoot keeps `sudo electrod` from leaving files that lock the service out of its own index.
func refuseRoot(dataDir *os.File) error {
	info, err := dataDir.Stat()
	if err != nil {
		return err
	}
	uid := info.Sys().(*syscall.Stat_t).Uid
	if os.Geteuid() != 0 || uid == 0 {
		return nil
	}
	name := fmt.Sprintf("'#%d'", uid)
	owner, err := user.LookupId(fmt.Sprint(uid))
	if err == nil {
		name = owner.Username
	}
	const cause = "belongs to another user, who could not use the files that root would write"
	return fmt.Errorf("%s %s; run this with sudo -u %s", dataDir.Name(), cause, name)
}
