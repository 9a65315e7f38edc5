// Package slowdisk simulates a USB SSD under another program, on Linux. A read
// takes 330 µs plus 300 MB/s, 8 run at once, and there is no page cache. Writes
// are counted and not slowed.
//
// It preloads a shim into the program, and so meets what goes through libc, as
// all of RocksDB's traffic does. Go's own system calls do not; Bypass finds them.
package slowdisk

import (
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"electrod/internal/size"
)

//go:embed shim/slowdisk.c
var source string

// Shim is the path of the compiled library.
type Shim string

// Build compiles the shim into dir.
func Build(ctx context.Context, dir string) (Shim, error) {
	path := filepath.Join(dir, "slowdisk.so")
	compile := exec.CommandContext(ctx, "cc", "-O2", "-Wall", "-shared", "-fPIC", "-o", path, "-xc", "-", "-ldl")
	compile.Stdin = strings.NewReader(source)
	output, err := compile.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("compiling the slow disk with cc: %w\n%s", err, output)
	}
	return Shim(path), nil
}

// Options say how a Disk behaves.
type Options struct {
	CountOnly    bool // reads are not slowed
	CacheDivisor int  // RocksDB's block cache gets this many times less than the program asks for; 0 means 1
}

// Disk is a slow directory, for one process.
type Disk struct {
	shim    Shim
	dir     string
	options Options
}

// Counters are totals since the process started.
type Counters struct {
	Reads      int64 // a read-ahead is one, and the reads that it covers are none
	Read       size.Bytes
	Written    size.Bytes
	Seen       size.Bytes // read through libc from any descriptor
	BlockCache size.Bytes // the capacity last given to RocksDB
}

// Mount makes dir, which must exist, a slow disk. The counters are kept in a file beside it.
func (s Shim) Mount(dir string, o Options) (*Disk, error) {
	dir, err := filepath.EvalSymlinks(dir) // the shim sees the kernel's names
	if err != nil {
		return nil, err
	}
	d := &Disk{s, dir, o}
	zeros := make([]byte, binary.Size(Counters{}))
	return d, os.WriteFile(d.counterFile(), zeros, 0o600)
}

func (d *Disk) counterFile() string { return d.dir + ".counters" }

// Wrapper is the start of a command that runs a program on the disk.
func (d *Disk) Wrapper() []string {
	command := []string{
		"env",
		"LD_PRELOAD=" + string(d.shim),
		"SLOWDISK_DIR=" + d.dir + "/",
		"SLOWDISK_COUNTERS=" + d.counterFile(),
		fmt.Sprint("SLOWDISK_CACHE_DIVISOR=", max(d.options.CacheDivisor, 1)),
	}
	if d.options.CountOnly {
		command = append(command, "SLOWDISK_COUNT_ONLY=1")
	}
	return command
}

// Counters can be read at any moment, also after the process has ended.
func (d *Disk) Counters() (Counters, error) {
	var c Counters
	raw, err := os.ReadFile(d.counterFile())
	if err != nil {
		return c, err
	}
	_, err = binary.Decode(raw, binary.NativeEndian, &c)
	return c, err
}

// Bypass is what the kernel knows of a process's traffic and the shim does not.
type Bypass struct {
	Read    size.Bytes // includes what a Go program reads from sockets
	Written size.Bytes // to any file, in whole pages
	Mapped  bool       // a file of the disk is mapped into memory
	IOURing bool       // an io_uring is open
}

// Bypass looks at a running process.
func (d *Disk) Bypass(pid int) (Bypass, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Bypass{}, err
	}
	kernel, err := proc.IO()
	if err != nil {
		return Bypass{}, err
	}
	shim, err := d.Counters()
	if err != nil {
		return Bypass{}, err
	}
	mappings, err := proc.ProcMaps()
	if err != nil {
		return Bypass{}, err
	}
	descriptors, err := proc.FileDescriptorTargets()
	isOnDisk := func(m *procfs.ProcMap) bool { return strings.HasPrefix(m.Pathname, d.dir+"/") }
	return Bypass{
		Read:    size.Bytes(kernel.RChar) - shim.Seen,
		Written: size.Bytes(kernel.WriteBytes) - shim.Written,
		Mapped:  slices.ContainsFunc(mappings, isOnDisk),
		IOURing: slices.Contains(descriptors, "anon_inode:[io_uring]"),
	}, err
}
