package disk_test

import (
	"errors"
	"syscall"
	"testing"

	"electrod/internal/disk"
	"electrod/internal/testkit/rigtest"
)

func TestALockEndsThoughAChildStillHasItsDescriptor(t *testing.T) {
	dir := t.TempDir()
	first, err := disk.Lock(dir)
	rigtest.Check(t, err)
	inherited, err := syscall.Dup(int(first.Fd())) // as a fork does
	rigtest.Check(t, err)
	defer func() { _ = syscall.Close(inherited) }()
	if _, err := disk.Lock(dir); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second lock got %v", err)
	}

	rigtest.Check(t, first.Close())
	second, err := disk.Lock(dir)
	rigtest.Check(t, err)
	rigtest.Check(t, second.Close())
}
