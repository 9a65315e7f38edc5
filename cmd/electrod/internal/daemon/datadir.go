package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"syscall"

	"golang.org/x/sys/unix"

	"electrod/internal/disk"
	"electrod/store"
)

// makeDataDir is where a directory that cannot be written to is found out.
func (d *Daemon) makeDataDir() error {
	dir := d.config.DataDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return explainDataDir(dir, err)
	}
	return checkWritable(dir)
}

func checkWritable(dir string) error { return explainDataDir(dir, unix.Access(dir, unix.W_OK)) }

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

// lockIfPresent makes nothing, so that a start that is refused leaves nothing behind.
func (d *Daemon) lockIfPresent() error {
	if d.lock != nil {
		return nil
	}
	lock, err := disk.Lock(d.config.DataDir)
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

// lacksIndex does not open the index, which beside a busy server can take several tries.
func (d *Daemon) lacksIndex() bool {
	_, err := os.Stat(store.Dir(d.config.DataDir))
	return errors.Is(err, fs.ErrNotExist)
}

func (d *Daemon) needIndex() error {
	if d.lacksIndex() {
		return fmt.Errorf("there is no index in %s; correct data_dir, or run electrod index", d.config.DataDir)
	}
	return nil
}
