package runs

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"electrod/internal/shortid"
)

// headTable says what each first byte of a record means. Looking that up spares a branch on whether
// the ID repeats, which the processor cannot guess.
type headTable [256]struct {
	kept, read Key // masks: the bits that come from the previous key, and from the record's ID bytes
	tailMask   uint64
	skip       uint8 // bits of the ID that are shared
	tailAt     uint8
	size       uint8 // without the payload
}

func newHeadTable(idSize int) *headTable {
	idBytes := func(from, to int) Key {
		var id [shortid.Size]byte
		for i := from; i < to; i++ {
			id[i] = 0xff
		}
		return NewKey(shortid.ToWords(id), 0, 0)
	}
	table := new(headTable)
	for first := range table {
		shared := min(first>>4, idSize)
		tailSize := first & 7
		head := &table[first]
		head.kept = idBytes(0, shared)
		if shared == idSize {
			head.kept.Lo = math.MaxUint64 // the tail counts from the previous one
		}
		head.read = idBytes(shared, idSize)
		head.tailMask = 1<<(8*tailSize) - 1
		head.skip = uint8(8 * shared)
		head.tailAt = uint8(1 + idSize - shared)
		head.size = head.tailAt + uint8(tailSize)
	}
	return table
}

// decoder reads one run. Its checksum is known only at the end, so a consumer
// must not commit anything before then.
type decoder[P any] struct {
	prev     Key
	run      run
	format   *Format[P]
	heads    *headTable
	buf      []byte // with maxRecord bytes of slack
	pos, end int
	read     int64
	sum      uint32
	err      error
}

func newDecoder[P any](format *Format[P], heads *headTable, r run, bufSize int) decoder[P] {
	return decoder[P]{
		prev:   Key{Lo: r.base},
		run:    r,
		format: format,
		heads:  heads,
		buf:    make([]byte, min(int64(bufSize), r.size)+maxRecord),
	}
}

// fill decodes records and counts them. It stops short at the end of the run, or on an error.
func (d *decoder[P]) fill(records []Record[P]) int {
	key := d.prev
	pos := d.pos
	for i := range records {
		if d.end-pos < maxRecord {
			d.pos = pos
			if !d.refill() {
				return i
			}
			pos = d.pos
		}
		in := (*[maxRecord]byte)(d.buf[pos:])
		head := &d.heads[in[0]]
		skip := head.skip & 63
		high := binary.BigEndian.Uint64(in[1:])
		low := binary.BigEndian.Uint64(in[9:])
		key.Hi = key.Hi&head.kept.Hi | high>>skip&head.read.Hi
		key.Lo = key.Lo&head.kept.Lo | (high<<1<<(63-skip)|low>>skip)&head.read.Lo | d.run.base&^head.kept.Lo
		key.Lo += binary.LittleEndian.Uint64(in[head.tailAt&15:]) & head.tailMask
		records[i].Key = key
		pos += int(head.size)
		if d.format.Get != nil {
			pos += d.format.Get(in[head.size:], &records[i].Payload)
		}
	}
	d.prev = key
	d.pos = pos
	return len(records)
}

func (d *decoder[P]) refill() bool {
	left := d.run.size - d.read
	if left > 0 {
		d.end = copy(d.buf, d.buf[d.pos:d.end])
		d.pos = 0
		chunk := d.buf[d.end:][:min(left, int64(len(d.buf)-maxRecord-d.end))]
		_, d.err = d.run.file.ReadAt(chunk, d.run.start+d.read)
		if d.err != nil {
			return false
		}
		d.sum = crc32.Update(d.sum, castagnoli, chunk)
		d.end += len(chunk)
		d.read += int64(len(chunk))
	}
	if d.read == d.run.size && (d.sum != d.run.sum || d.pos > d.end) {
		d.err = damaged(d.run.file)
		return false
	}
	return d.pos < d.end
}
