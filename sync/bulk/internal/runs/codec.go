package runs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"os"

	"electrod/store"
)

// A run is a header and then records. A record's first byte says how many ID
// bytes it shares with the one before and how long its tail (number and flags)
// is. The tail counts from the previous record's if the ID is the same, and from
// the run's base otherwise.
const (
	headerSize = 24
	maxRecord  = 1 + 16 + 8 + MaxPayload // with room for whole-word loads and stores
)

// errDamaged marks a run file that is not as it was written.
var errDamaged = fmt.Errorf("%w, in a file of its first sync", store.ErrDamaged)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type runHeader struct {
	size int64  // of the records
	base uint64 // no tail is lower
	sum  uint32 // CRC-32C of the records
}

func (h runHeader) encode() []byte {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, headerSize), uint64(h.size))
	b = binary.BigEndian.AppendUint64(b, h.base)
	b = binary.BigEndian.AppendUint32(b, h.sum)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// run is a sorted stretch of a file.
type run struct {
	runHeader
	file  *os.File
	start int64 // of the records
}

func damaged(file *os.File) error { return fmt.Errorf("%w: %s", errDamaged, file.Name()) }

func readRun(file *os.File, at int64) (run, error) {
	var b [headerSize]byte
	_, err := file.ReadAt(b[:], at)
	if err != nil && !errors.Is(err, io.EOF) {
		return run{}, err
	}
	h := runHeader{
		size: int64(binary.BigEndian.Uint64(b[:])),
		base: binary.BigEndian.Uint64(b[8:]),
		sum:  binary.BigEndian.Uint32(b[16:]),
	}
	if [headerSize]byte(h.encode()) != b {
		return run{}, damaged(file)
	}
	return run{h, file, at + headerSize}, nil
}

// encoder writes one run.
type encoder[P any] struct {
	run
	format *Format[P]
	buf    []byte
	used   int
	prev   Key
	err    error
}

func newEncoder[P any](format *Format[P], file *os.File, at int64, base uint64, buf []byte) *encoder[P] {
	empty := run{runHeader{base: base}, file, at + headerSize}
	return &encoder[P]{run: empty, format: format, buf: buf, prev: Key{Lo: base}}
}

func (e *encoder[P]) put(r *Record[P]) {
	e.putKey(r.Key)
	if e.format.Put != nil {
		e.used += e.format.Put(e.buf[e.used:], &r.Payload)
	}
}

// putKey leaves room for a payload.
func (e *encoder[P]) putKey(k Key) {
	if len(e.buf)-e.used < maxRecord {
		e.flush()
	}
	out := (*[maxRecord]byte)(e.buf[e.used:])
	// To share eight bytes is all but impossible, and with seven at most, one word holds them.
	shared := bits.LeadingZeros64(k.Hi^e.prev.Hi|1) / 8
	skip := uint(shared) * 8 & 63
	binary.BigEndian.PutUint64(out[1:], k.Hi<<skip|k.Lo>>1>>(63-skip))
	binary.BigEndian.PutUint64(out[9:], k.Lo<<skip)
	from := e.base
	if k.SameID(e.prev) {
		shared = e.format.IDSize
		from = e.prev.Lo & tailMask
	}
	tail := k.Lo&tailMask - from
	tailAt := 1 + e.format.IDSize - shared
	tailSize := (bits.Len64(tail) + 7) / 8
	out[0] = byte(shared<<4 | tailSize)
	binary.LittleEndian.PutUint64(out[tailAt&15:], tail)
	e.used += tailAt + tailSize
	e.prev = k
}

func (e *encoder[P]) flush() {
	if e.err == nil {
		_, e.err = e.file.WriteAt(e.buf[:e.used], e.start+e.size)
	}
	e.sum = crc32.Update(e.sum, castagnoli, e.buf[:e.used])
	e.size += int64(e.used)
	e.used = 0
}

// finish returns the offset after the run.
func (e *encoder[P]) finish() (int64, error) {
	e.flush()
	if e.err == nil {
		_, e.err = e.file.WriteAt(e.encode(), e.start-headerSize)
	}
	return e.start + e.size, e.err
}
