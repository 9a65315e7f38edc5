package store

import (
	"errors"

	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// postings maps IDs to rising transaction numbers, through the tiers.
type postings struct {
	kind   postingsKind
	layout *page.Layout
	recent family
}

type postingsKind int

const (
	scriptsKind postingsKind = iota
	txidsKind
	postingsKinds
)

var (
	scriptPostings = &postings{scriptsKind, page.Scripts, recentFamily}
	txidPostings   = &postings{txidsKind, page.Txids, recentTxidsFamily}
	allPostings    = [postingsKinds]*postings{scriptPostings, txidPostings}
)

// errEnough is for a visitor to end a visit early.
var errEnough = errors.New("enough")

func malformedIsDamage(err error) error {
	if errors.Is(err, page.ErrMalformed) {
		return damaged("%v", err)
	}
	return err
}

// each visits id's entries in a range of whole blocks.
func (p *postings) each(s *Snapshot, id shortid.Words, wanted numRange, visit func(page.Entry) error) error {
	shard := shardOf(elastic.Prefix(id.Hi))
	tiers := &s.tiers.shards[shard]
	for level := range pagedTiers {
		search := pageSearch{
			id:      id,
			numbers: wanted.within(tiers.numbers(level)),
			table:   tiers[level].Tables[p.kind],
		}
		if p.kind == scriptsKind {
			search.filters = s.tiers.filters[shard][level]
			search.absent = s.store.filters.absent
		}
		if search.isRuledOut() {
			continue
		}
		if err := p.search(s, search, visit); err != nil {
			return err
		}
	}
	wanted.from = max(wanted.from, tiers.folded())
	if wanted.isEmpty() {
		return nil
	}
	if p.kind == scriptsKind && s.recent != nil && !s.recent.mayContain(id) {
		return nil
	}
	return p.eachRecent(s, id, wanted, visit)
}

// pageSearch is a lookup in one table.
type pageSearch struct {
	id      shortid.Words
	numbers numRange
	table   pageTable
	filters *elastic.Table // nil for none
	absent  *absentCache   // if there are filters
}

// isRuledOut reports whether the lookup needs no read.
func (q *pageSearch) isRuledOut() bool {
	if q.table.isEmpty() || q.numbers.isEmpty() || elastic.Prefix(q.id.Hi) > q.table.Last {
		return true
	}
	if q.filters == nil {
		return false
	}
	return !q.filters.MayContain(q.id) || q.absent.has(q.table.Generation, q.id)
}

func (p *postings) search(s *Snapshot, q pageSearch, visit func(page.Entry) error) error {
	start := p.layout.AppendID(q.table.Generation.key(pageTag), q.id)
	start = page.AppendNum(start, q.numbers.from)
	var entries []page.Entry
	found, err := s.eachPage(p, s.inOrder, start, func(stored *storedPage) (more bool, err error) {
		if stored.Floor() > q.id.Hi {
			return false, errPageMissing
		}
		entries, err = stored.Find(entries[:0], q.id)
		if err != nil {
			return false, err
		}
		if len(entries) == 0 {
			q.noteWaste(stored)
		}
		for _, e := range entries {
			if e.Num() >= q.numbers.to {
				return false, nil
			}
			if e.Num() < q.numbers.from {
				continue
			}
			if err := visit(e); err != nil {
				return false, err
			}
		}
		return stored.lastID == q.id, nil
	})
	if err != nil || found {
		return err
	}
	return p.checkPastEnd(s, q)
}

// checkPastEnd is for a search that found no page at all, which is right only just beyond a table's last entry.
func (p *postings) checkPastEnd(s *Snapshot, q pageSearch) error {
	if elastic.Prefix(q.id.Hi) < q.table.Last {
		return errPageMissing
	}
	lastPage := p.layout.AppendID(q.table.Generation.key(pageTag), shortid.Words{Hi: q.id.Hi})
	found, err := s.eachPage(p, s.inOrder, lastPage, func(*storedPage) (bool, error) { return false, nil })
	if err == nil && !found {
		return errPageMissing
	}
	return err
}

// noteWaste tells the filters of a page that was read in vain. IDs that start
// like its last one, or like that of the page before, may also be on a neighbour.
func (q *pageSearch) noteWaste(stored *storedPage) {
	floor := stored.Floor()
	if q.filters == nil || q.id.Hi <= floor || q.id.Hi >= stored.lastID.Hi {
		return
	}
	q.absent.add(q.table.Generation, q.id)
	keys := func(digests []elastic.Digest) []elastic.Digest {
		err := stored.EachID(func(id shortid.Words) { digests = append(digests, elastic.NewDigest(id)) })
		if err != nil {
			return digests[:0]
		}
		return digests
	}
	first := elastic.Prefix(floor + 1)
	last := elastic.Prefix(stored.lastID.Hi - 1)
	q.filters.Wasted(q.id, elastic.Page{First: first, Last: last, Keys: keys})
}
