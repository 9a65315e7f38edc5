package store

import (
	"bytes"
	"errors"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// area is the rows of a family whose keys start with tag.
type area struct {
	family family
	tag    string
}

// key is tag | ID | transaction number.
func (a area) key(id []byte, num chain.TxNum) []byte {
	key := make([]byte, 0, len(a.tag)+len(id)+page.NumSize)
	return page.AppendNum(append(append(key, a.tag...), id...), num)
}

// postings maps IDs to rising transaction numbers. An ID's older entries are in
// packed pages. Each later block adds a row of its own, keyed by the block's
// first number, so that applying a block reads none of them.
type postings struct {
	width          int
	packed, recent area
	segmented      bool // its pages are cut into segments, with filters
}

var (
	scriptPostings = postings{shortid.Size, area{historyFamily, ""}, area{recentFamily, ""}, true}
	txidPostings   = postings{shortid.TxPrefixSize, area{txidsFamily, "p"}, area{txidsFamily, "r"}, false}
)

// split takes a key of a apart. ok is false for a key beyond the area.
func (p *postings) split(a area, key []byte) (id []byte, num chain.TxNum, ok bool) {
	rest, ok := bytes.CutPrefix(key, []byte(a.tag))
	if !ok || len(rest) != p.width+page.NumSize {
		return nil, 0, false
	}
	return rest[:p.width], page.Num(rest[p.width:]), true
}

// each visits id's entries from a block's first number on.
func (p *postings) each(s *Snapshot, id []byte, from chain.TxNum, visit func(page.Entry) error) error {
	if from < s.blocks[s.Packed+1] {
		if err := p.eachFiltered(s, id, from, visit); err != nil {
			return err
		}
	}
	return p.eachRecent(s, id, from, visit)
}

// eachFiltered reads the pages only if the filters allow that id is in them.
func (p *postings) eachFiltered(s *Snapshot, id []byte, from chain.TxNum, visit func(page.Entry) error) error {
	if !p.segmented {
		return p.eachPacked(s, id, from, visit)
	}
	segment, filters := s.segments.find(prefixOf(id)), s.store.filters
	if !filters.MayContain(segment, elastic.NewDigest((*shortid.ScriptID)(id))) {
		return nil
	}
	found := from > 0 // its entries may all be lower
	err := p.eachPacked(s, id, from, func(e page.Entry) error {
		found = true
		return visit(e)
	})
	if !found && err == nil {
		filters.Wasted(segment)
	}
	return err
}

func (p *postings) eachPacked(s *Snapshot, id []byte, from chain.TxNum, visit func(page.Entry) error) error {
	return malformedIsDamage(s.scan(p.packed.family, s.inOrder, p.packed.key(id, from), func(key, value []byte) (bool, error) {
		lastID, _, ok := p.split(p.packed, key)
		if !ok {
			return false, nil
		}
		list, err := page.Find(value, id)
		if err != nil {
			return false, err
		}
		return bytes.Equal(lastID, id), list.Each(0, func(e page.Entry) error {
			if e.Num() < from {
				return nil
			}
			return visit(e)
		})
	}))
}

func (p *postings) eachRecent(s *Snapshot, id []byte, from chain.TxNum, visit func(page.Entry) error) error {
	return malformedIsDamage(s.scan(p.recent.family, s.oneID, p.recent.key(id, from), func(key, value []byte) (bool, error) {
		rowID, first, ok := p.split(p.recent, key)
		if !ok || !bytes.Equal(rowID, id) {
			return false, nil
		}
		return true, page.List(value).Each(first, visit)
	}))
}

func malformedIsDamage(err error) error {
	if errors.Is(err, page.ErrMalformed) {
		return damaged("%v", err)
	}
	return err
}

// blockPostings gathers one block's entries by ID.
type blockPostings map[string][]page.Entry

// add takes entries in rising order, and joins the flags of one transaction.
func (m blockPostings) add(id []byte, e page.Entry) {
	entries := m[string(id)]
	if last := len(entries) - 1; last >= 0 && entries[last].Num() == e.Num() {
		entries[last] |= e
		return
	}
	m[string(id)] = append(entries, e)
}

// putRecent writes the rows of the block that starts at first.
func (p *postings) putRecent(b batch, first chain.TxNum, m blockPostings) {
	var list page.List
	for id, entries := range m {
		prev := first
		list = list[:0]
		for _, e := range entries {
			list, prev = list.Append(prev, e), e.Num()
		}
		b.put(p.recent.family, p.recent.key([]byte(id), first), list)
	}
}

// removeTip deletes the entries that the tip block made under ids.
func (p *postings) removeTip(s *Snapshot, b batch, ids [][]byte) error {
	first := s.blocks[s.Tip().Height]
	for _, id := range ids {
		b.delete(p.recent.family, p.recent.key(id, first))
	}
	if s.Tip().Height > s.Packed {
		return nil
	}
	// In ID order, a page that several IDs share is met several times in a row.
	slices.SortFunc(ids, bytes.Compare)
	var trimmed []byte
	for _, id := range ids {
		err := s.scan(p.packed.family, s.inOrder, p.packed.key(id, first), func(key, value []byte) (more bool, err error) {
			lastID, _, ok := p.split(p.packed, key)
			if ok && bytes.Compare(key, trimmed) > 0 {
				trimmed = append(trimmed[:0], key...)
				err = p.trim(b, key, value, first)
			}
			return bytes.Equal(lastID, id), err
		})
		if err != nil {
			return malformedIsDamage(err)
		}
	}
	return nil
}

// trim rewrites a page without its entries numbered end or higher, whatever their ID.
func (p *postings) trim(b batch, key, value []byte, end chain.TxNum) error {
	b.delete(p.packed.family, key)
	pages := page.Builder{Emit: func(key, value []byte) error {
		b.put(p.packed.family, append([]byte(p.packed.tag), key...), value)
		return nil
	}}
	err := page.Each(value, p.width, func(id []byte, e page.Entry) error {
		if e.Num() >= end {
			return nil
		}
		return pages.Add(id, e)
	})
	return errors.Join(err, pages.Flush())
}
