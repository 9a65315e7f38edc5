package blockfiles

import (
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"electrod/internal/chain"
)

// A record is a frame and then a block. The frame is the network's magic and the block's size.
const frameSize = 8

// position is where a block's header starts.
type position struct {
	file   fileNumber
	offset uint32
}

// blockSize reads a frame. It reports false unless a block can follow.
func (d *Dir) blockSize(frame []byte) (int, bool) {
	size := binary.LittleEndian.Uint32(frame[len(d.magic):])
	return int(size), magic(frame) == d.magic && size > chain.HeaderSize && size <= chain.MaxBlockSize
}

func (d *Dir) readBlock(at position, dst []byte) ([]byte, error) {
	file, err := d.open(at.file)
	if err != nil {
		return nil, err
	}
	defer file.close()
	var frame [frameSize]byte
	if err := file.readFull(frame[:], int64(at.offset)-frameSize); err != nil {
		return nil, err
	}
	size, ok := d.blockSize(frame[:])
	if !ok {
		return nil, fmt.Errorf("%w: no block starts there", chain.ErrMalformed)
	}
	dst = slices.Grow(dst[:0], size)[:size]
	return dst, file.readFull(dst, int64(at.offset))
}

func (d *Dir) readPart(at position, offset int, part []byte) error {
	file, err := d.open(at.file)
	if err != nil {
		return err
	}
	defer file.close()
	return file.readFull(part, int64(at.offset)+int64(offset))
}

// file is an open block file. It is a bare descriptor, as an os.File takes more system calls than the read itself.
type file struct {
	dir    *Dir
	number fileNumber
	fd     int
}

func (d *Dir) open(number fileNumber) (file, error) {
	name := d.fileName(number)
	for {
		fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return file{}, &fs.PathError{Op: "open", Path: name, Err: err}
		}
		return file{d, number, fd}, nil
	}
}

func (f file) close() { _ = unix.Close(f.fd) }

// read fills as much of buf as the file has from offset on, and undoes the key.
func (f file) read(buf []byte, offset int64) ([]byte, error) {
	filled := 0
	for filled < len(buf) {
		const pieceSize = 256 << 10 // is still in the processor's cache when the key is applied
		piece := buf[filled:min(filled+pieceSize, len(buf))]
		at := offset + int64(filled)
		n, err := unix.Pread(f.fd, piece, at)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: f.dir.fileName(f.number), Err: err}
		}
		if n == 0 {
			break
		}
		f.dir.key.apply(piece[:n], at)
		filled += n
	}
	return buf[:filled], nil
}

func (f file) readFull(buf []byte, offset int64) error {
	got, err := f.read(buf, offset)
	if err == nil && len(got) < len(buf) {
		return fmt.Errorf("%w: %s is cut short", chain.ErrMalformed, f.dir.fileName(f.number))
	}
	return err
}

func isMalformed(err error) bool { return errors.Is(err, chain.ErrMalformed) }
func isGone(err error) bool      { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

// xorKey is what the node XORs its files with, repeating from each one's first byte.
type xorKey [8]byte

// apply XORs data, which was at offset in its file.
func (k xorKey) apply(data []byte, offset int64) {
	if k == (xorKey{}) {
		return
	}
	var repeated [1024]byte
	pad := repeated[:max(len(k), min(len(data), len(repeated)))]
	for i := range k {
		pad[i] = k[(offset+int64(i))%int64(len(k))]
	}
	for filled := len(k); filled < len(pad); filled *= 2 {
		copy(pad[filled:], pad[:filled])
	}
	for piece := range slices.Chunk(data, len(pad)) {
		subtle.XORBytes(piece, piece, pad)
	}
}
