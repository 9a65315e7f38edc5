package elastic

import (
	"sync"

	"github.com/google/btree"

	"electrod/internal/shortid"
)

// Table is the filters of a set of keys that never changes. It is safe for concurrent use.
type Table struct {
	filters *Filters
	load    Loader // nil if its units are built from pages
	retired bool   // guarded by Filters.mu

	mu       sync.RWMutex // taken after Filters.mu
	segments *btree.BTreeG[treeItem]
}

// treeItem repeats the key, which spares a search from following pointers.
type treeItem struct {
	last    Prefix
	segment *Segment
}

func (f *Filters) newTable(load Loader) *Table {
	const degree = 16
	segments := btree.NewG(degree, func(a, b treeItem) bool { return a.last < b.last })
	return &Table{filters: f, load: load, segments: segments}
}

func (t *Table) byPage() bool { return t.load == nil }

// find returns nil if no segment covers the prefix.
func (t *Table) find(p Prefix) (found *Segment) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.segments.AscendGreaterOrEqual(treeItem{last: p}, func(item treeItem) bool {
		if item.segment.First <= p {
			found = item.segment
		}
		return false
	})
	return found
}

// all lists the segments in order.
func (t *Table) all() []*Segment {
	t.mu.RLock()
	defer t.mu.RUnlock()
	segments := make([]*Segment, 0, t.segments.Len())
	t.segments.Ascend(func(item treeItem) bool {
		segments = append(segments, item.segment)
		return true
	})
	return segments
}

func (t *Table) addLocked(s *Segment) {
	s.table = t
	t.filters.queues[0].pushNewest(s)
	t.filters.segments++
	t.mu.Lock()
	defer t.mu.Unlock()
	t.segments.ReplaceOrInsert(treeItem{s.Last, s})
}

func (t *Table) removeLocked(s *Segment) {
	for s.level() > 0 {
		t.filters.dropUnitLocked(s)
	}
	t.filters.queues[0].remove(s)
	t.filters.segments--
	t.mu.Lock()
	defer t.mu.Unlock()
	t.segments.Delete(treeItem{last: s.Last})
}

// Retire gives the table's memory back. Its lookups are all "maybe" from then on.
func (t *Table) Retire() {
	t.filters.mu.Lock()
	defer t.filters.mu.Unlock()
	t.retired = true
	for _, s := range t.all() {
		t.removeLocked(s)
	}
}

// MayContain is false only if the ID is not in the table. It does no I/O. When it is
// true and the read finds nothing, the caller should call Wasted.
func (t *Table) MayContain(id shortid.Words) bool {
	now := t.filters.clock.Add(1)
	if t.filters.policy == Off {
		return true
	}
	s := t.find(Prefix(id.Hi))
	if s == nil || s.mayContain(NewDigest(id)) {
		return true
	}
	s.miss(now)
	return false
}

// miss counts a lookup of an absent key. Only those make a segment hot, since no
// filter can save the read of a key that is there.
func (s *Segment) miss(now int64) {
	s.misses.Add(1)
	s.seen.Store(now)
}

// Page is a page of a table that has just been read.
type Page struct {
	First, Last Prefix                  // it holds every key of the table that has one of these prefixes
	Keys        func([]Digest) []Digest // appends them, and perhaps others; none if they cannot be read
}

// Wasted records that reading a page for an ID found nothing.
func (t *Table) Wasted(id shortid.Words, page Page) {
	f := t.filters
	f.wasted.Add(1)
	prefix := Prefix(id.Hi)
	switch {
	case f.policy == Off:
	case !t.byPage():
		t.noteWaste(prefix)
	case page.First <= prefix && prefix <= page.Last:
		t.learn(page)
	}
}
