package store

import (
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store/internal/page"
)

// listSource visits lists in order of ID, a few at a time. One ID's entries may come in several lists.
type listSource struct {
	each    func(visit func(*page.Lists) error) error
	numbers numRange // entries outside it are left out
}

// traffic hears of the bytes that are read or written, and may pause or stop the work.
type traffic func(size.Bytes) error

func (p *postings) tableSource(r *reader, table pageTable, numbers numRange, read traffic) listSource {
	each := func(visit func(*page.Lists) error) error {
		var lists page.Lists
		return r.eachPageOf(p, table, r.uncached, func(stored *storedPage) error {
			if err := read(stored.size); err != nil {
				return err
			}
			lists.Reset()
			if err := stored.Decode(&lists); err != nil {
				return err
			}
			return visit(&lists)
		})
	}
	return listSource{each, numbers}
}

// rowOverhead is about what a table file takes for a row besides its key and value.
const rowOverhead = 12

// recentSource reads rows that each hold one block's list.
func (p *postings) recentSource(r *reader, rows shardRows, shard int, numbers numRange, read traffic) listSource {
	each := func(visit func(*page.Lists) error) error {
		var lists page.Lists
		return rows.each(r, r.uncached, shard, func(row shardRow) (err error) {
			if err := read(size.Bytes(len(row.id) + page.NumSize + len(row.value) + rowOverhead)); err != nil {
				return err
			}
			lists.Reset()
			lists.Begin(p.layout.ID(row.id))
			lists.Entries, err = page.List(row.value).Decode(lists.Entries, row.num)
			if err != nil {
				return err
			}
			return visit(&lists)
		})
	}
	return listSource{each, numbers}
}

// listCursor stands at one list of a source.
type listCursor struct {
	*lookahead[*page.Lists]
	numbers numRange
	at      int
}

func (c *listCursor) id() shortid.Words { return c.item.IDs[c.at] }

func (c *listCursor) next() {
	c.at++
	if c.at == len(c.item.IDs) {
		c.at = 0
		c.advance()
	}
}

func isBelow(a, b shortid.Words) bool { return a.Hi < b.Hi || (a.Hi == b.Hi && a.Lo < b.Lo) }

// merge writes the entries of sources, which must be given oldest first.
func (w *pageWriter) merge(sources ...listSource) error {
	cursors := make([]listCursor, len(sources))
	for i, source := range sources {
		cursors[i] = listCursor{lookahead: newLookahead(source.each), numbers: source.numbers}
		defer cursors[i].stop()
	}
	for {
		var least *listCursor
		for i := range cursors {
			c := &cursors[i]
			if c.err != nil {
				return malformedIsDamage(c.err)
			}
			if c.valid && (least == nil || isBelow(c.id(), least.id())) {
				least = c
			}
		}
		if least == nil {
			return nil
		}
		for _, e := range least.item.At(least.at) {
			if !least.numbers.holds(e.Num()) {
				continue
			}
			if err := w.add(least.id(), e); err != nil {
				return err
			}
		}
		least.next()
	}
}
