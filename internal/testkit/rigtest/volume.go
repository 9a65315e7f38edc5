package rigtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"electrod/internal/disk"
	"electrod/internal/size"
)

// Volume is a small ext4 file system of the test's own, to fill up or cut off.
type Volume struct {
	Dir   string
	t     testing.TB
	image string
}

func command(name string, args ...string) error {
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, out)
	}
	return nil
}

// NewVolume mounts one, which takes root and a loop device.
func NewVolume(t testing.TB, capacity size.Bytes) *Volume {
	t.Helper()
	v := &Volume{Dir: t.TempDir(), t: t, image: filepath.Join(t.TempDir(), "image")}
	Check(t, os.WriteFile(v.image, nil, 0o600))
	Check(t, os.Truncate(v.image, int64(capacity)))
	Need(t, "mkfs.ext4", command("mkfs.ext4", "-q", "-m", "0", "-b", "4096", v.image))
	Need(t, "to mount a loop device", v.mount())
	t.Cleanup(func() { Check(t, command("umount", "--lazy", v.Dir)) })
	return v
}

func (v *Volume) mount() error { return command("mount", "-o", "loop", v.image, v.Dir) }

// Remount goes through the file system's recovery, as a reboot would.
func (v *Volume) Remount() {
	v.t.Helper()
	Check(v.t, command("umount", v.Dir))
	Check(v.t, v.mount())
}

// Fill takes all the space but leave, until free is called.
func (v *Volume) Fill(leave size.Bytes) (free func()) {
	v.t.Helper()
	file, err := os.Create(filepath.Join(v.Dir, "ballast"))
	Check(v.t, err)
	defer file.Close()
	for err == nil {
		room, _ := disk.Free(v.Dir)
		if room <= leave {
			break
		}
		_, err = file.Write(make([]byte, min(room-leave, size.MiB)))
	}
	if !disk.IsFull(err) {
		Check(v.t, err)
	}
	return func() { Check(v.t, os.Remove(file.Name())) }
}
