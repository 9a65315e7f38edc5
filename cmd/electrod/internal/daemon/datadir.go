package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"electrod/internal/disk"
	"electrod/internal/size"
)

// makeDataDir is where a directory that cannot be written to is found out.
func (d *Daemon) makeDataDir() error {
	dir := d.config.DataDir
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = unix.Access(dir, unix.W_OK)
	}
	switch {
	case errors.Is(err, unix.EROFS):
		return fmt.Errorf("%s is on a read-only file system; set another data_dir, or under systemd add it to ReadWritePaths", dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s cannot be written by this user (id %d); change its owner, or set another data_dir", dir, os.Geteuid())
	case err != nil:
		return fmt.Errorf("%w; check data_dir", err)
	}
	return nil
}

// lockIfPresent makes nothing, so that a start that is refused leaves nothing behind.
func (d *Daemon) lockIfPresent() (err error) {
	if d.lock == nil {
		if d.lock, err = disk.Lock(d.config.DataDir); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil {
			return refuseRoot(d.lock)
		}
	}
	return err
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
	if owner, err := user.LookupId(fmt.Sprint(uid)); err == nil {
		name = owner.Username
	}
	return fmt.Errorf("%s belongs to another user, who could not use the files that root would write; run this with sudo -u %s", dataDir.Name(), name)
}

// freeSpace looks at the nearest directory that exists, as a full disk may have no room for data_dir itself.
func (d *Daemon) freeSpace() size.Bytes {
	for dir := d.config.DataDir; ; dir = filepath.Dir(dir) {
		if free, err := disk.Free(dir); err == nil || dir == filepath.Dir(dir) {
			return free
		}
	}
}
