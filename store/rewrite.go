package store

import (
	"errors"
	"math"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store/elastic"
)

// errRaced means that a rollback or another rewrite came between a rewrite's reading and its commit.
var errRaced = errors.New("the rewrite is out of date")

// rewrite prepares a batch from a snapshot without holding up the follower, and
// commits it unless the rows that it read may have changed. New blocks cannot
// change them. edit, which may be nil, adjusts the contents.
func (s *Store) rewrite(prepare func(*Snapshot, batch) (edit func(*contents), err error)) (written size.Bytes, err error) {
	s.filterFamily.RLock()
	defer s.filterFamily.RUnlock()
	for {
		from, b := s.Snapshot(), s.newBatch()
		edit, err := prepare(from, b)
		if err == nil && b.rows.Count() > 0 {
			written = size.Bytes(len(b.rows.Data()))
			err = s.commit(b, unsynced, func(_ *Snapshot, next *contents) error {
				if next.rewrites != from.rewrites {
					return errRaced
				}
				if next.rewrites++; edit != nil {
					edit(next)
				}
				return nil
			})
		}
		b.destroy()
		if from.Release(); !errors.Is(err, errRaced) {
			return written, err
		}
	}
}

func (s *Store) foldSegment(left idRange) (last elastic.Prefix, work size.Bytes, err error) {
	result, err := s.rewriteSegment(left.first, false)
	return result.last, result.work, err
}

type rewritten struct {
	last elastic.Prefix
	work size.Bytes
}

// rewriteSegment folds a segment's recent rows, builds new units, and splits it if
// it has grown. Pages, units, generation and deletions commit together: a stale
// unit would show a used address as empty.
func (s *Store) rewriteSegment(at elastic.Prefix, evenIfUnchanged bool) (result rewritten, err error) {
	s.segmenting.Lock() // so that the filters hear of generations in order
	defer s.segmenting.Unlock()
	var old *elastic.Segment
	var successors []*elastic.Segment
	written, err := s.rewrite(func(from *Snapshot, b batch) (func(*contents), error) {
		p := &scriptPostings
		old, successors = from.segments.find(at), nil
		r := idRange{old.Start, from.segments.last(old)}
		rows, err := p.takeRecent(from, b, r)
		if result.last = r.last; err != nil || (len(rows) == 0 && !evenIfUnchanged) {
			return nil, err
		}
		limit := math.MaxInt
		if most := s.segmentKeys * 3 / 2; int(old.Keys)+len(rows) > most {
			var keys keyCounter
			if _, err := p.merge(from, r, rows, &keys, func([]byte) {}); err != nil {
				return nil, err
			}
			if parts := (keys.count + s.segmentKeys/2) / s.segmentKeys; keys.count > most {
				limit = (keys.count + parts - 1) / parts
			}
		}
		var pages newPages
		w := newSegmentWriter(old.Start, old.Generation+1, limit, pages.emit, func(key, value []byte) { b.put(filtersFamily, key, value) })
		result.work, err = p.merge(from, r, rows, w, func(key []byte) { b.delete(historyFamily, key) })
		if err := errors.Join(err, w.finish()); err != nil {
			return nil, err
		}
		pages.put(b, p.packed)
		for _, segment := range w.segments {
			b.putSegment(segment)
		}
		successors = w.segments
		return func(next *contents) { next.segments = next.segments.replace(old, successors) }, nil
	})
	if result.work += written; err == nil && successors != nil {
		s.filters.Replace(old, successors)
	}
	return result, err
}

// txidStep is about how much of the txids family is rewritten at once.
const txidStep = 256 * size.KiB

func (s *Store) foldTxids(left idRange) (last elastic.Prefix, work size.Bytes, err error) {
	written, err := s.rewrite(func(from *Snapshot, b batch) (func(*contents), error) {
		p, r := &txidPostings, left
		for _, a := range []area{p.recent, p.packed} {
			var length size.Bytes
			if err := p.eachRow(from, a, r.first, func(key, id []byte, _ chain.TxNum, value []byte) (bool, error) {
				if length += size.Bytes(len(key) + len(value)); length >= txidStep {
					r.last = min(r.last, prefixOf(id)|math.MaxUint64>>(8*p.width))
				}
				return prefixOf(id) <= r.last && length < txidStep, nil
			}); err != nil {
				return nil, err
			}
		}
		rows, err := p.takeRecent(from, b, r)
		if last = r.last; err != nil || len(rows) == 0 {
			return nil, err
		}
		var pages newPages
		out := &pageSink{}
		out.Emit = pages.emit
		work, err = p.merge(from, r, rows, out, func(key []byte) { b.delete(txidsFamily, key) })
		err = errors.Join(err, out.Flush())
		pages.put(b, p.packed)
		return nil, err
	})
	return last, work + written, err
}
