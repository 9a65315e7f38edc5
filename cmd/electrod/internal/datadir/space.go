package datadir

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/internal/wait"
)

// RetryWhenFull repeats a resumable job for as long as it fails for lack of
// space. Trying costs work, so it waits until some has been freed.
func (d *Dir) RetryWhenFull(ctx context.Context, job func(context.Context) error) error {
	const tryEvery = 30 * time.Second // RocksDB may need a while to notice the room
	logged := false
	for {
		jobErr := job(ctx)
		if !disk.IsFull(jobErr) {
			return jobErr
		}
		d.full.Store(&jobErr)
		if !logged {
			d.log.Error("indexing has stopped, and will resume once there is room; free some space", "reason", jobErr)
			logged = true
		}
		freed, err := d.waitForSpace(ctx, d.FreeSpace()+size.MiB, tryEvery)
		if err != nil {
			return err
		}
		if freed {
			d.log.Info("there is room on the disk again", "free", d.FreeSpace())
			logged = false
		}
		d.full.Store(nil)
	}
}

// waitForSpace reports whether the free space reached want before the timeout.
func (d *Dir) waitForSpace(ctx context.Context, want size.Bytes, timeout time.Duration) (freed bool, err error) {
	const lookEvery = time.Second
	deadline := time.Now().Add(timeout)
	for time.Now().Before(deadline) {
		if err := wait.Sleep(ctx, lookEvery); err != nil {
			return false, err
		}
		if d.FreeSpace() >= want {
			return true, nil
		}
	}
	return false, nil
}

// FreeSpace does not need data_dir itself, for which a full disk may have no room.
func (d *Dir) FreeSpace() size.Bytes {
	free, _ := disk.Free(d.nearestDir()) // none, if the disk cannot even say
	return free
}

// UsedSpace is what the files in data_dir take, passing over any that vanish while it looks.
func (d *Dir) UsedSpace() (total size.Bytes) {
	count := func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil {
			total += size.Bytes(info.Size())
		}
		return nil
	}
	_ = fs.WalkDir(os.DirFS(d.path), ".", count) // count never fails
	return total
}

// nearestDir is data_dir, or else the directory in which it would be made.
func (d *Dir) nearestDir() string {
	dir := d.path
	for {
		_, err := os.Stat(dir)
		parent := filepath.Dir(dir)
		if err == nil || parent == dir {
			return dir
		}
		dir = parent
	}
}

// FullError is the failure that RetryWhenFull is waiting out, or nil.
func (d *Dir) FullError() error {
	if err := d.full.Load(); err != nil {
		return *err
	}
	return nil
}
