package store

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"electrod/internal/shortid"
	"electrod/store/elastic"
)

// A young table's scripts are cut into segments, whose filter units are stored with its pages.

// usualSegmentKeys makes a unit 3,000 bytes.
const usualSegmentKeys = 6000

// segmentRowSize is that of a segment's first prefix and its number of scripts.
const segmentRowSize = 8 + 4

// unitKey puts units in order of number and then of segment, so that a start reads those it loads in a row.
func unitKey(first elastic.Prefix, n int) []byte {
	return binary.BigEndian.AppendUint64([]byte{byte(n)}, uint64(first))
}

// segmentWriter cuts IDs, which come in order, into segments.
type segmentWriter struct {
	limit  int // keys in a segment
	firsts []elastic.Prefix
	list   []byte
	units  [elastic.Units][]elastic.Unit // by number and then by segment

	first elastic.Prefix // of the open segment
	keys  []elastic.Digest
	last  shortid.Words
}

func (w *segmentWriter) note(id shortid.Words) {
	if len(w.keys) > 0 && id == w.last {
		return
	}
	if len(w.keys) >= w.limit && id.Hi != w.last.Hi {
		w.endSegment()
		w.first = elastic.Prefix(id.Hi)
	}
	w.last = id
	w.keys = append(w.keys, elastic.NewDigest(id))
}

func (w *segmentWriter) endSegment() {
	w.firsts = append(w.firsts, w.first)
	w.list = binary.BigEndian.AppendUint64(w.list, uint64(w.first))
	w.list = binary.BigEndian.AppendUint32(w.list, uint32(len(w.keys)))
	for n := range w.units {
		w.units[n] = append(w.units[n], elastic.Build(n, w.keys))
	}
	w.keys = w.keys[:0]
}

// finish puts the rows that follow the pages. There must have been an ID.
func (w *segmentWriter) finish(put func(tag byte, key, value []byte) error) error {
	w.endSegment()
	if err := put(segmentsTag, nil, w.list); err != nil {
		return err
	}
	for n, units := range w.units {
		for i, unit := range units {
			if err := put(unitTag, unitKey(w.firsts[i], n), unit); err != nil {
				return err
			}
		}
	}
	return nil
}

var errMalformedSegments = damaged("a table's list of filter segments is missing or malformed")

// readSegments gives segments that cover every prefix.
func (r *reader) readSegments(g generation) (segments []*elastic.Segment, err error) {
	err = r.get(pagesFamily, g.key(segmentsTag), func(list []byte) error {
		if len(list) == 0 || len(list)%segmentRowSize != 0 {
			return errMalformedSegments
		}
		for row := range slices.Chunk(list, segmentRowSize) {
			first := elastic.Prefix(binary.BigEndian.Uint64(row))
			keys := binary.BigEndian.Uint32(row[8:])
			if keys == 0 {
				return errMalformedSegments
			}
			if len(segments) > 0 {
				segments[len(segments)-1].Last = first - 1
			}
			segments = append(segments, &elastic.Segment{First: first, Last: math.MaxUint64, Keys: keys})
		}
		return nil
	})
	return segments, err
}

func (r *reader) readUnit(g generation, s *elastic.Segment, n int) (unit elastic.Unit, err error) {
	key := append(g.key(unitTag), unitKey(s.First, n)...)
	err = r.get(pagesFamily, key, func(row []byte) error {
		if len(row) != elastic.UnitSize(int(s.Keys)) {
			return damaged("a filter unit is missing")
		}
		unit = bytes.Clone(row)
		return nil
	})
	return unit, err
}
