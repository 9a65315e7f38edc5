package runs

import (
	"context"
	"errors"
	"os"
	"slices"

	"electrod/internal/size"
)

// minReadBuffer sets the fan-in. Below it, seeks cost a disk more than another pass does.
const minReadBuffer = 16 << 10

// Merger yields a shard's records in order.
type Merger[P any] struct {
	ctx   context.Context
	heap  []*decoder[P]
	files []*os.File
	count uint
	err   error
}

// Merge opens a shard, positioned on its first record. If the shard has more
// runs than memory can read at once, it first merges them into fewer. The caller
// must Close the Merger, and use nothing it yielded if that fails.
func (s *Stream[P]) Merge(ctx context.Context, shard int, memory size.Bytes) *Merger[P] {
	m := &Merger[P]{ctx: ctx}
	var all []run
	all, m.err = m.list(s.path(shard), s.shards[shard].length)
	fanIn := max(2, int(memory/minReadBuffer))
	for len(all) > fanIn && m.err == nil {
		all, m.err = m.pass(s, all, fanIn)
	}
	if m.err == nil {
		share := int(memory) / max(len(all), 1)
		m.start(s.format, all, min(max(share, minReadBuffer), ioBufferSize))
	}
	return m
}

func (m *Merger[P]) list(path string, length int64) (all []run, err error) {
	if length == 0 {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	m.files = append(m.files, file)
	var at int64
	for at < length {
		r, err := readRun(file, at)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
		at = r.start + r.size
	}
	return all, nil
}

// pass merges runs in groups into a file without a name, which no crash can leave behind.
func (m *Merger[P]) pass(s *Stream[P], all []run, fanIn int) (merged []run, err error) {
	file, err := os.CreateTemp(s.dir, "pass")
	if err != nil {
		return nil, err
	}
	m.files = append(m.files, file)
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}
	buf := make([]byte, ioBufferSize)
	var at int64
	for group := range slices.Chunk(all, fanIn) {
		base := uint64(tailMask)
		for _, r := range group {
			base = min(base, r.base)
		}
		e := newEncoder(s.format, file, at, base, buf)
		m.start(s.format, group, minReadBuffer)
		for m.Valid() {
			e.put(m.Record())
			m.Next()
		}
		at, err = e.finish()
		if err != nil || m.err != nil {
			return nil, errors.Join(err, m.err)
		}
		merged = append(merged, e.run)
	}
	err = m.files[0].Close() // frees the previous pass's space
	m.files = m.files[1:]
	return merged, err
}

func (m *Merger[P]) start(format *Format[P], all []run, bufSize int) {
	for _, r := range all {
		if d := newDecoder(format, r, bufSize); d.next() {
			m.heap = append(m.heap, d)
		} else if d.err != nil {
			m.stop(d.err)
			return
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
}

func (m *Merger[P]) stop(err error) { m.heap, m.err = nil, err }

// Valid reports whether there is a current record.
func (m *Merger[P]) Valid() bool { return len(m.heap) > 0 }

// Record is the current record, until Next.
func (m *Merger[P]) Record() *Record[P] { return &m.heap[0].Record }

// Next moves on.
func (m *Merger[P]) Next() {
	if m.count++; m.count%(1<<16) == 0 && m.ctx.Err() != nil {
		m.stop(m.ctx.Err())
		return
	}
	if top := m.heap[0]; !top.next() {
		if top.err != nil {
			m.stop(top.err)
			return
		}
		last := len(m.heap) - 1
		m.heap[0], m.heap = m.heap[last], m.heap[:last]
	}
	if len(m.heap) > 1 {
		m.siftDown(0)
	}
}

func (m *Merger[P]) siftDown(i int) {
	heap := m.heap
	moving := heap[i]
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].Less(heap[child].Key) {
			child++
		}
		if !heap[child].Less(moving.Key) {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = moving
}

// Close reports why the records ended early, if they did.
func (m *Merger[P]) Close() error {
	for _, file := range m.files {
		m.err = errors.Join(m.err, file.Close())
	}
	m.files = nil
	return m.err
}
