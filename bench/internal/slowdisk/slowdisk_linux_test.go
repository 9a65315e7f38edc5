package slowdisk

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"electrod/internal/size"
)

const fileSize = 64 * size.KiB

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mountWithFile makes a disk that holds one file.
func mountWithFile(t *testing.T) (disk *Disk, file string) {
	t.Helper()
	shim, err := Build(t.Context(), t.TempDir())
	check(t, err)
	dir := t.TempDir()
	file = filepath.Join(dir, "file")
	check(t, os.WriteFile(file, make([]byte, fileSize), 0o600))
	disk, err = shim.Mount(dir, Options{})
	check(t, err)
	return disk, file
}

func runOn(t *testing.T, disk *Disk, command ...string) Counters {
	t.Helper()
	command = slices.Concat(disk.Wrapper(), command)
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	counters, err := disk.Counters()
	check(t, err)
	return counters
}

func TestOnlyTheDisksTrafficIsCounted(t *testing.T) {
	disk, file := mountWithFile(t)
	elsewhere := filepath.Join(t.TempDir(), "copy")
	got := runOn(t, disk, "dd", "bs=4096", "if="+file, "of="+elsewhere)
	if got.Reads != 16 || got.Read != fileSize || got.Written != 0 {
		t.Errorf("after copying from the disk: %+v", got)
	}
	got = runOn(t, disk, "dd", "bs=4096", "if="+elsewhere, "of="+file)
	if got.Reads != 16 || got.Written != fileSize {
		t.Errorf("after copying back: %+v", got)
	}
}

func TestAReadAheadIsOneReadAndIsUsedOnce(t *testing.T) {
	disk, file := mountWithFile(t)
	reader := filepath.Join(t.TempDir(), "reader")
	output, err := exec.Command("cc", "-o", reader, "testdata/readahead.c").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	got := runOn(t, disk, reader, file)
	if got.Reads != 2 || got.Read != fileSize+4*size.KiB {
		t.Errorf("got %+v, want the read-ahead and the repeated page", got)
	}
}

func TestGoBypassesTheShimAndIsFoundOut(t *testing.T) {
	disk, path := mountWithFile(t)
	before, err := disk.Bypass(os.Getpid())
	check(t, err)
	_, err = os.ReadFile(path)
	check(t, err)
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	mapping, err := syscall.Mmap(int(file.Fd()), 0, int(fileSize), syscall.PROT_READ, syscall.MAP_SHARED)
	check(t, err)
	after, err := disk.Bypass(os.Getpid())
	check(t, err)
	check(t, syscall.Munmap(mapping))
	if after.Read-before.Read < fileSize || before.Mapped || !after.Mapped {
		t.Errorf("before %+v, after %+v", before, after)
	}
}
