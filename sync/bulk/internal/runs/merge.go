package runs

import (
	"context"
	"errors"
	"os"
	"slices"
	"unsafe"

	"electrod/internal/size"
)

// minReadBuffer sets the fan-in. Below it, seeks cost a disk more than another pass does.
const minReadBuffer = 16 << 10

// aheadRecords are decoded at a time from each run. That keeps decoding, with its cache misses,
// out of the chain of steps in which each record waits for the one before.
const aheadRecords = 16

// Merger yields a shard's records in order.
type Merger[P any] struct {
	ctx      context.Context
	decoders []decoder[P]
	ahead    []Record[P] // aheadRecords for each decoder
	tree     loserTree
	current  uint64 // a place in ahead, or beyond it after the last record
	files    []*os.File
	refills  uint
	err      error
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

// start begins a merge that takes about perRun bytes for each run.
func (m *Merger[P]) start(format *Format[P], all []run, perRun int) {
	if len(all) == 0 || m.err != nil {
		return
	}
	m.decoders = make([]decoder[P], len(all))
	m.ahead = make([]Record[P], len(all)*aheadRecords)
	bufSize := perRun - aheadRecords*int(unsafe.Sizeof(m.ahead[0]))
	heads := newHeadTable(format.IDSize)
	firsts := make([]contender, len(all))
	for source, r := range all {
		m.decoders[source] = newDecoder(format, heads, r, bufSize)
		firsts[source] = m.refill(uint64(source))
	}
	tree, winner := newLoserTree(firsts)
	m.tree = tree
	m.current = winner.place
}

// refill decodes a run's next records and gives the first. They end where the run's room in ahead does.
func (m *Merger[P]) refill(source uint64) contender {
	d := &m.decoders[source]
	room := m.ahead[source*aheadRecords:][:aheadRecords]
	count := d.fill(room)
	m.refills++
	switch {
	case m.err != nil:
	case d.err != nil:
		m.err = d.err
	case m.refills%4096 == 0:
		m.err = m.ctx.Err()
	}
	if count == 0 {
		return ended
	}
	first := aheadRecords - count
	if first > 0 {
		copy(room[first:], room)
	}
	return contender{room[first].Key, source*aheadRecords + uint64(first)}
}

// Valid reports whether there is a current record.
func (m *Merger[P]) Valid() bool { return m.current < uint64(len(m.ahead)) && m.err == nil }

// Record is the current record, until Next.
func (m *Merger[P]) Record() *Record[P] { return &m.ahead[m.current] }

// Next moves on.
func (m *Merger[P]) Next() {
	source := m.current / aheadRecords
	next := contender{place: m.current + 1}
	if next.place%aheadRecords == 0 {
		next = m.refill(source)
	} else {
		next.Key = m.ahead[next.place].Key
	}
	m.current = m.tree.replace(source, next)
}

// Close reports why the records ended early, if they did.
func (m *Merger[P]) Close() error {
	for _, file := range m.files {
		m.err = errors.Join(m.err, file.Close())
	}
	m.files = nil
	return m.err
}
