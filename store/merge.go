package store

import (
	"bytes"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// idRange is the IDs whose prefixes are from first to last.
type idRange struct{ first, last elastic.Prefix }

// seek is the lowest key of a at or after a prefix.
func (p *postings) seek(a area, from elastic.Prefix) []byte {
	return appendPrefix([]byte(a.tag), from)[:len(a.tag)+min(p.width, 8)]
}

// eachRow visits the rows of a from a prefix on, while visit wants more.
func (p *postings) eachRow(s *Snapshot, a area, from elastic.Prefix, visit func(key, id []byte, num chain.TxNum, value []byte) (bool, error)) error {
	return malformedIsDamage(s.scan(a.family, s.uncached, p.seek(a, from), func(key, value []byte) (bool, error) {
		id, num, ok := p.split(a, key)
		if !ok {
			return false, nil
		}
		return visit(key, id, num, value)
	}))
}

// recentRow is a copy of a row that is to be folded.
type recentRow struct {
	id    []byte
	first chain.TxNum
	list  page.List
}

// takeRecent deletes, in b, a range's recent rows of blocks up to the packed height, and returns them.
func (p *postings) takeRecent(s *Snapshot, b batch, r idRange) (rows []recentRow, err error) {
	end := s.blocks[s.Packed+1]
	err = p.eachRow(s, p.recent, r.first, func(key, id []byte, first chain.TxNum, value []byte) (bool, error) {
		inside := prefixOf(id) <= r.last
		if inside && first < end {
			b.delete(p.recent.family, key)
			rows = append(rows, recentRow{bytes.Clone(id), first, bytes.Clone(value)})
		}
		return inside, nil
	})
	return rows, err
}

// sink takes entries in order.
type sink interface {
	add(id []byte, e page.Entry) error
	// skip stands for a full page of id's alone, which stays as it is.
	skip(id []byte) error
}

// merge feeds out the pages that hold a range, with rows woven in, and passes
// the key of each page that it takes apart to drop. It returns the bytes read.
//
// Pages of history end with their segments. Those of txids end anywhere, so
// there the page that holds the range's end is taken whole.
func (p *postings) merge(s *Snapshot, r idRange, rows []recentRow, out sink, drop func(key []byte)) (read size.Bytes, err error) {
	// An ID's recent entries follow its packed ones, so they go out once a higher ID comes up.
	addRowsBelow := func(id []byte) (err error) {
		for ; len(rows) > 0 && err == nil && (id == nil || bytes.Compare(rows[0].id, id) < 0); rows = rows[1:] {
			err = rows[0].list.Each(rows[0].first, func(e page.Entry) error { return out.add(rows[0].id, e) })
		}
		return err
	}
	err = p.eachRow(s, p.packed, r.first, func(key, lastID []byte, _ chain.TxNum, value []byte) (bool, error) {
		inside := prefixOf(lastID) <= r.last
		if !inside && p.segmented {
			return false, nil
		}
		if read += size.Bytes(len(value)); page.FullWithOneID(value, p.width) {
			return inside, errors.Join(addRowsBelow(lastID), out.skip(lastID))
		}
		drop(key)
		return inside, page.Each(value, p.width, func(id []byte, e page.Entry) error {
			if err := addRowsBelow(id); err != nil {
				return err
			}
			return out.add(id, e)
		})
	})
	if err == nil {
		err = malformedIsDamage(addRowsBelow(nil))
	}
	return read, err
}

// keyCounter is a sink that only counts IDs.
type keyCounter struct {
	last  []byte
	count int
}

func (c *keyCounter) add(id []byte, _ page.Entry) error { return c.skip(id) }

func (c *keyCounter) skip(id []byte) error {
	if !bytes.Equal(id, c.last) {
		c.last, c.count = append(c.last[:0], id...), c.count+1
	}
	return nil
}

// pageSink is a sink that only makes pages.
type pageSink struct{ page.Builder }

func (s *pageSink) add(id []byte, e page.Entry) error { return s.Add(id, e) }
func (s *pageSink) skip([]byte) error                 { return s.Flush() }

// newPages holds pages back until the ones they replace are deleted, since a new page may have an old one's key.
type newPages struct{ keys, values [][]byte }

func (n *newPages) emit(key, value []byte) error {
	n.keys, n.values = append(n.keys, bytes.Clone(key)), append(n.values, bytes.Clone(value))
	return nil
}

func (n *newPages) put(b batch, a area) {
	for i, key := range n.keys {
		b.put(a.family, append([]byte(a.tag), key...), n.values[i])
	}
}
