package blockfiles

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"electrod/internal/chain"
)

// Dir is a directory of block files that can be read.
type Dir struct {
	Path  string
	key   xorKey
	magic magic
}

// magic starts every record.
type magic [4]byte

// fileNumber is the N of blkN.dat. It lasts for 8 TiB of blocks.
type fileNumber uint16

// ErrNoFiles means that a directory is missing, or holds no block file.
var ErrNoFiles = errors.New("no block files")

// UnreadableError means that a directory which may hold block files cannot be read, or some file in it.
type UnreadableError struct {
	Dir string
	Err error
}

func (e *UnreadableError) Error() string { return e.Err.Error() }
func (e *UnreadableError) Unwrap() error { return e.Err }

// Find opens the first of paths that holds the network's block files. Otherwise it gives the most telling failure.
func Find(paths []string, network *chain.Network) (*Dir, error) {
	var failure error
	for _, path := range paths {
		dir, err := openDir(path, network)
		if err == nil {
			return dir, nil
		}
		if failure == nil && !errors.Is(err, ErrNoFiles) {
			failure = err
		}
	}
	return nil, cmp.Or(failure, fmt.Errorf("%w in %s", ErrNoFiles, strings.Join(paths, " or ")))
}

func openDir(path string, network *chain.Network) (*Dir, error) {
	d := &Dir{Path: path}
	numbers, err := d.list()
	if isGone(err) || (err == nil && len(numbers) == 0) {
		return nil, ErrNoFiles
	}
	if err != nil {
		return nil, &UnreadableError{path, err}
	}
	d.key, err = readKey(path)
	if err != nil {
		return nil, err
	}
	var oldest position
	for _, oldest.file = range numbers {
		err = d.readPart(oldest, 0, d.magic[:])
		if !isGone(err) { // pruned since the listing
			break
		}
	}
	if err != nil {
		return nil, &UnreadableError{path, err}
	}
	// Each signet has a magic of its own, made from its challenge.
	if network != chain.Signet && binary.LittleEndian.Uint32(d.magic[:]) != uint32(network.Params.Net) {
		const text = "%s does not start with a block of %s: it is another network's, or xor.dat beside it is not its own"
		return nil, fmt.Errorf(text, d.fileName(oldest.file), network.Name)
	}
	return d, nil
}

// readKey gives zeros for a directory from before Core 28, which has no key.
func readKey(dir string) (xorKey, error) {
	path := filepath.Join(dir, "xor.dat")
	key, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return xorKey{}, nil
	case err != nil:
		return xorKey{}, &UnreadableError{dir, err}
	case len(key) < len(xorKey{}):
		return xorKey{}, fmt.Errorf("%s is too short to be a key", path)
	}
	return xorKey(key), nil
}

// Check opens every block file, and counts them.
func (d *Dir) Check() (files int, err error) {
	numbers, err := d.list()
	if err != nil {
		return 0, &UnreadableError{d.Path, err}
	}
	for _, number := range numbers {
		file, err := d.open(number)
		if isGone(err) {
			continue
		}
		if err != nil {
			return 0, &UnreadableError{d.Path, err}
		}
		file.close()
	}
	return len(numbers), nil
}

// HasLately reports whether a block is in the newest files, where the node's tip must be.
func (d *Dir) HasLately(hash chain.BlockHash) bool {
	numbers, _ := d.list()
	newest := numbers[max(0, len(numbers)-filesAtOnce*batchesPerSearch):]
	for _, number := range slices.Backward(newest) {
		if slices.ContainsFunc(d.scanWhole(number).found, func(e entry) bool { return e.key == keyOf(hash) }) {
			return true
		}
	}
	return false
}

// list gives the files' numbers in rising order.
func (d *Dir) list() ([]fileNumber, error) {
	entries, err := os.ReadDir(d.Path)
	var numbers []fileNumber
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "blk"), ".dat")
		number, err := strconv.ParseUint(digits, 10, 16)
		if err == nil && entry.Name() == baseName(fileNumber(number)) {
			numbers = append(numbers, fileNumber(number))
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func baseName(number fileNumber) string {
	digits := strconv.Itoa(int(number))
	return "blk00000"[:8-len(digits)] + digits + ".dat"
}

func (d *Dir) fileName(number fileNumber) string { return d.Path + "/" + baseName(number) }

// stamp tells whether a file has changed.
type stamp struct{ Size, Modified int64 }

func (d *Dir) stamp(number fileNumber) (stamp, error) {
	info, err := os.Stat(d.fileName(number))
	if err != nil {
		return stamp{}, err
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}, nil
}
