package store

import (
	"bytes"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// Each block adds a recent row for each of its IDs, keyed by the ID and the
// block's first number, so that applying a block reads no history.

func recentKey(id []byte, first chain.TxNum) []byte {
	key := make([]byte, 0, len(id)+page.NumSize)
	key = append(key, id...)
	return page.AppendNum(key, first)
}

// blockPostings gathers one block's entries by ID.
type blockPostings map[string][]page.Entry

// add takes entries in rising order, and joins the flags of one transaction.
func (m blockPostings) add(id []byte, e page.Entry) {
	entries := m[string(id)]
	last := len(entries) - 1
	if last >= 0 && entries[last].Num() == e.Num() {
		entries[last] |= e
		return
	}
	m[string(id)] = append(entries, e)
}

// putRecent writes the rows of the block that starts at first.
func (p *postings) putRecent(b batch, first chain.TxNum, m blockPostings) {
	var list page.List
	for id, entries := range m {
		previous := first
		list = list[:0]
		for _, e := range entries {
			list = list.Append(previous, e)
			previous = e.Num()
		}
		b.put(p.recent, recentKey([]byte(id), first), list)
	}
}

func (p *postings) eachRecent(s *Snapshot, id shortid.Words, wanted numRange, visit func(page.Entry) error) error {
	start := p.layout.AppendID(make([]byte, 0, shortid.Size+page.NumSize), id)
	idBytes := start
	start = page.AppendNum(start, wanted.from)
	var entries []page.Entry
	err := s.scan(p.recent, s.oneID, start, func(key, value []byte) (more bool, err error) {
		if len(key) != len(start) || !bytes.HasPrefix(key, idBytes) {
			return false, nil
		}
		first := page.Num(key[len(idBytes):])
		if first >= wanted.to {
			return false, nil
		}
		entries, err = page.List(value).Decode(entries[:0], first)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = visit(entries[i])
		}
		return true, err
	})
	return malformedIsDamage(err)
}

// shardRow is a row whose key is an ID and a number. It is valid only during a visit.
type shardRow struct {
	id    []byte
	num   chain.TxNum
	value []byte
}

// shardRows are the rows of a family whose keys are a tag, an ID of some width, and a number.
type shardRows struct {
	family family
	tag    string
	width  int
}

func (p *postings) recentRows() shardRows { return shardRows{p.recent, "", p.layout.IDSize()} }

func (rows shardRows) each(r *reader, how readMode, shard int, visit func(shardRow) error) error {
	tag := []byte(rows.tag)
	start := append([]byte(rows.tag), shardStart(shard)...)
	return r.scan(rows.family, how, start, func(key, value []byte) (bool, error) {
		rest, ok := bytes.CutPrefix(key, tag)
		if !ok || len(rest) == 0 || shardOfKey(rest) != shard {
			return false, nil
		}
		if len(rest) != rows.width+page.NumSize {
			return false, damaged("a malformed key in %s", familyNames[rows.family])
		}
		return true, visit(shardRow{rest[:rows.width], page.Num(rest[rows.width:]), value})
	})
}
