package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"sort"

	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// IDs are cut by their first ShardBits into Shards equal ranges, which no segment or page crosses.
const (
	ShardBits = 5
	Shards    = 1 << ShardBits
)

// usualSegmentKeys gives mainnet's 1.5 billion scripts 250,000 segments, whose
// bookkeeping takes 22 MB, and makes a unit about one table block.
const usualSegmentKeys = 6000

func shardStart(shard int) elastic.Prefix { return elastic.Prefix(shard) << (64 - ShardBits) }
func shardOf(p elastic.Prefix) int        { return int(p >> (64 - ShardBits)) }

// prefixOf takes an ID of any width.
func prefixOf(id []byte) elastic.Prefix {
	var padded [8]byte
	copy(padded[:], id)
	return elastic.Prefix(binary.BigEndian.Uint64(padded[:]))
}

func appendPrefix(dst []byte, p elastic.Prefix) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(p))
}

// segmentTable lists the segments of history in order. Snapshots share its
// slices, so a change copies the one shard that it touches.
type segmentTable [Shards][]*elastic.Segment

func (t *segmentTable) index(p elastic.Prefix) int {
	shard := t[shardOf(p)]
	return sort.Search(len(shard), func(i int) bool { return shard[i].Start > p }) - 1
}

func (t *segmentTable) find(p elastic.Prefix) *elastic.Segment { return t[shardOf(p)][t.index(p)] }

// last is the highest prefix in a segment.
func (t *segmentTable) last(s *elastic.Segment) elastic.Prefix {
	if shard, i := t[shardOf(s.Start)], t.index(s.Start); i+1 < len(shard) {
		return shard[i+1].Start - 1
	}
	return s.Start | math.MaxUint64>>ShardBits
}

func (t *segmentTable) replace(old *elastic.Segment, successors []*elastic.Segment) *segmentTable {
	next, shard, i := *t, shardOf(old.Start), t.index(old.Start)
	next[shard] = slices.Concat(t[shard][:i], successors, t[shard][i+1:])
	return &next
}

var segmentTag = []byte("segment/")

type segmentRow struct {
	Generation elastic.Generation
	Keys       uint32
}

func (b batch) putSegment(s *elastic.Segment) {
	b.putFixed(appendPrefix(slices.Clone(segmentTag), s.Start), segmentRow{s.Generation, s.Keys})
}

func (r *reader) readSegments() (*segmentTable, error) {
	table := new(segmentTable)
	err := r.scan(metaFamily, r.inOrder, segmentTag, func(key, value []byte) (bool, error) {
		start, ok := bytes.CutPrefix(key, segmentTag)
		if !ok {
			return false, nil
		}
		var row segmentRow
		if _, err := binary.Decode(value, binary.BigEndian, &row); err != nil {
			return false, damaged("a malformed segment")
		}
		s := &elastic.Segment{Start: prefixOf(start), Generation: row.Generation, Keys: row.Keys}
		table[shardOf(s.Start)] = append(table[shardOf(s.Start)], s)
		return true, nil
	})
	for shard := 0; shard < Shards && err == nil; shard++ {
		if len(table[shard]) == 0 || table[shard][0].Start != shardStart(shard) {
			err = damaged("a segment is missing")
		}
	}
	return table, err
}

const unitTag = 'u'

func unitKey(s *elastic.Segment, n int) []byte {
	return append(appendPrefix([]byte{unitTag}, s.Start), byte(n))
}

// unitSum ties a unit to its place and its generation.
func unitSum(s *elastic.Segment, n int, unit elastic.Unit) []byte {
	label := binary.BigEndian.AppendUint32(unitKey(s, n), uint32(s.Generation))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(label), crc32.IEEETable, unit))
}

// readUnit returns nil for a unit that is missing, of another generation, or fails its sum.
func (r *reader) readUnit(s *elastic.Segment, n int) (unit elastic.Unit, err error) {
	if !r.has(filtersFamily) {
		return nil, nil
	}
	size := elastic.UnitSize(int(s.Keys))
	err = r.get(filtersFamily, unitKey(s, n), func(row []byte) error {
		if len(row) > size && bytes.Equal(row[size:], unitSum(s, n, row[:size])) {
			unit = bytes.Clone(row[:size])
		}
		return nil
	})
	return unit, err
}

// segmentWriter cuts history entries, in order, into segments with their pages and units.
type segmentWriter struct {
	pages    page.Builder
	putUnit  func(key, value []byte)
	limit    int // keys in a segment
	segments []*elastic.Segment
	last     shortid.ScriptID
	keys     []elastic.Digest // of the last segment
}

func newSegmentWriter(start elastic.Prefix, generation elastic.Generation, limit int, putPage func(key, value []byte) error, putUnit func(key, value []byte)) *segmentWriter {
	return &segmentWriter{pages: page.Builder{Emit: putPage}, putUnit: putUnit, limit: limit, segments: []*elastic.Segment{{Start: start, Generation: generation}}}
}

// note counts an ID in the current segment, or in a new one if that is full.
func (w *segmentWriter) note(id *shortid.ScriptID) error {
	if len(w.keys) > 0 && *id == w.last {
		return nil
	}
	if start := prefixOf(id[:]); len(w.keys) >= w.limit && start != prefixOf(w.last[:]) {
		if err := w.finish(); err != nil {
			return err
		}
		w.segments = append(w.segments, &elastic.Segment{Start: start, Generation: w.segments[0].Generation})
	}
	w.last, w.keys = *id, append(w.keys, elastic.NewDigest(id))
	return nil
}

func (w *segmentWriter) add(id []byte, e page.Entry) error {
	if err := w.note((*shortid.ScriptID)(id)); err != nil {
		return err
	}
	return w.pages.Add(id, e)
}

// skip stands for a page of id's alone that stays as it is.
func (w *segmentWriter) skip(id []byte) error {
	if err := w.note((*shortid.ScriptID)(id)); err != nil {
		return err
	}
	return w.pages.Flush()
}

// finish ends the current segment.
func (w *segmentWriter) finish() error {
	s := w.segments[len(w.segments)-1]
	s.Keys = uint32(len(w.keys))
	for n := 0; n < elastic.Units && s.Keys > 0; n++ {
		unit := elastic.Build(n, w.keys)
		w.putUnit(unitKey(s, n), append(unit, unitSum(s, n, unit)...))
	}
	w.keys = w.keys[:0]
	return w.pages.Flush()
}
