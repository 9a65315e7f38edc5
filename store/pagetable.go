package store

import (
	"bytes"
	"encoding/binary"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// generation numbers the tables in the pages family, and starts each of their keys. So a table
// has files of its own, which overlap no others, are never compacted, and can be deleted whole.
type generation uint32

// Tags of a table's rows.
const (
	pageTag     = 'p'
	segmentsTag = 's'
	unitTag     = 'u'
)

func (g generation) key(rest ...byte) []byte {
	const longest = 4 + 1 + shortid.Size + page.NumSize
	key := binary.BigEndian.AppendUint32(make([]byte, 0, longest), uint32(g))
	return append(key, rest...)
}

func generationOf(key []byte) generation { return generation(binary.BigEndian.Uint32(key)) }

// pageTable is one shard's pages in one tier. The zero value has none.
type pageTable struct {
	Generation generation
	Size       size.Bytes     // of its rows
	Last       elastic.Prefix // of its last ID
}

func (t pageTable) isEmpty() bool { return t.Generation == 0 }

var errPageMissing = damaged("a page of a history or of the txid lookup is missing")

// storedPage is a page with the ID in its key. It is valid only during a visit.
type storedPage struct {
	page.Page
	lastID shortid.Words
	key    []byte // without the table's part
	size   size.Bytes
}

// pageVisitor says whether it wants the next page too.
type pageVisitor func(*storedPage) (more bool, err error)

// eachPage visits a table's pages from the key start on. It reports whether there was any.
func (r *reader) eachPage(p *postings, how readMode, start []byte, visit pageVisitor) (found bool, err error) {
	tableKey := start[:4+1]
	var stored storedPage
	err = r.scan(pagesFamily, how, start, func(key, value []byte) (bool, error) {
		key, ok := bytes.CutPrefix(key, tableKey)
		if !ok {
			return false, nil
		}
		if len(key) != p.layout.IDSize()+page.NumSize {
			return false, page.ErrMalformed
		}
		if err := stored.Parse(p.layout, value); err != nil {
			return false, err
		}
		found = true
		stored.lastID = p.layout.ID(key)
		stored.key = key
		stored.size = size.Bytes(len(key) + len(value))
		return visit(&stored)
	})
	return found, malformedIsDamage(err)
}

// eachPageOf visits every page of a table, and makes sure that none is missing.
func (r *reader) eachPageOf(p *postings, table pageTable, how readMode, visit func(*storedPage) error) error {
	if table.isEmpty() {
		return nil
	}
	var last uint64
	_, err := r.eachPage(p, how, table.Generation.key(pageTag), func(stored *storedPage) (bool, error) {
		if stored.Floor() != last {
			return false, errPageMissing
		}
		last = stored.lastID.Hi
		return true, visit(stored)
	})
	if err == nil && elastic.Prefix(last) != table.Last {
		return errPageMissing
	}
	return err
}

// pageWriter makes a table from entries in order of ID and then number. The caller must call discard.
type pageWriter struct {
	table    pageTable
	pages    *page.Builder
	files    tableWriter
	segments *segmentWriter // nil for a table without stored filters
	key      []byte
	wrote    func(size.Bytes) error // hears of each row
}

func (s *Store) newPageWriter(p *postings) *pageWriter {
	w := &pageWriter{files: tableWriter{store: s, family: pagesFamily}}
	w.wrote = func(size.Bytes) error { return nil }
	w.pages = page.NewBuilder(p.layout, func(key, value []byte) error {
		w.table.Last = elastic.Prefix(p.layout.ID(key).Hi)
		return w.put(pageTag, key, value)
	})
	return w
}

func (w *pageWriter) put(tag byte, key, value []byte) (err error) {
	if w.table.isEmpty() {
		w.table.Generation, err = w.files.store.newGeneration()
		if err != nil {
			return err
		}
		w.key = w.table.Generation.key()
	}
	w.key = append(w.key[:4], tag)
	w.key = append(w.key, key...)
	w.files.put(w.key, value)
	if w.files.err != nil {
		return w.files.err
	}
	written := size.Bytes(len(w.key) + len(value))
	w.table.Size += written
	return w.wrote(written)
}

func (w *pageWriter) add(id shortid.Words, e page.Entry) error {
	if w.segments != nil {
		w.segments.note(id)
	}
	return w.pages.Add(id, e)
}

// ingest moves the table into the pages family, where it counts once a durable commit names it.
func (w *pageWriter) ingest() (pageTable, error) {
	if err := w.pages.Flush(); err != nil {
		return pageTable{}, err
	}
	if w.segments != nil && !w.table.isEmpty() {
		if err := w.segments.finish(w.put); err != nil {
			return pageTable{}, err
		}
	}
	return w.table, w.files.ingest()
}

func (w *pageWriter) discard() { w.files.discard() }

// newGeneration passes over the tables that were ingested just before a kill, and never committed.
func (s *Store) newGeneration() (generation, error) {
	r := s.newReader()
	defer r.release()
	for {
		g := generation(s.lastGeneration.Add(1))
		taken := false
		err := r.scan(pagesFamily, r.inOrder, g.key(), func(key, _ []byte) (bool, error) {
			taken = bytes.HasPrefix(key, g.key())
			return false, nil
		})
		if !taken || err != nil {
			return g, err
		}
	}
}
