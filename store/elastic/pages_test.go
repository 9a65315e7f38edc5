package elastic

import (
	"math/rand/v2"
	"testing"

	"electrod/internal/shortid"
	"electrod/internal/size"
)

// pagedRig is a table of pages that each hold testKeys.
type pagedRig struct {
	*Filters
	table *Table
	rand  *rand.Rand
}

func newPagedRig(policy Policy, budget size.Bytes) *pagedRig {
	filters := New(policy, budget)
	return &pagedRig{filters, filters.NewPageTable(), rand.New(rand.NewPCG(3, 0))}
}

func pageOf(id shortid.Words) (Page, []shortid.Words) {
	first := Prefix(id.Hi) / testWidth * testWidth
	keys := keysOf(first, first+testWidth-1, testKeys)
	return Page{first, first + testWidth - 1, func(dst []Digest) []Digest { return digests(dst, keys) }}, keys
}

// wallet is unused IDs, each on a page of its own.
func (r *pagedRig) wallet(firstPage, count Prefix) (ids []shortid.Words) {
	for page := firstPage; page < firstPage+count; page++ {
		ids = append(ids, randomIDIn(r.rand, page*testWidth, (page+1)*testWidth))
	}
	return ids
}

// poll returns the reads of the last round.
func (r *pagedRig) poll(t *testing.T, rounds int, ids []shortid.Words) (reads int) {
	for range rounds {
		reads = 0
		for _, id := range ids {
			if r.table.MayContain(id) {
				page, _ := pageOf(id)
				r.table.Wasted(id, page)
				reads++
			}
		}
		if r.Stats().Memory > r.budget {
			t.Fatalf("%s is over the budget", r.Stats().Memory)
		}
	}
	return reads
}

func TestPolledPagesStopCostingReadsAndKeepTheirKeys(t *testing.T) {
	r := newPagedRig(Elastic, 40*size.KiB) // room for about 140 pages
	r.poll(t, 1, r.wallet(5000, 1000))     // a wallet that asks once fills it
	for _, firstPage := range []Prefix{0, 1000, 2000} {
		wallet := r.wallet(firstPage, 30)
		if reads := r.poll(t, 60, wallet); reads != 0 {
			t.Errorf("the wallet from page %d still costs %d reads a round", firstPage, reads)
		}
		for _, id := range wallet {
			_, keys := pageOf(id)
			for _, key := range keys {
				if !r.table.MayContain(key) {
					t.Fatal("a key was lost")
				}
			}
		}
	}
	if stats := r.Stats(); stats.Loads != 0 || stats.Moves == 0 {
		t.Errorf("%+v", stats)
	}
}

func TestAPageSaysNothingOfIDsBeyondIt(t *testing.T) {
	r := newPagedRig(Elastic, size.MiB)
	r.poll(t, 1, r.wallet(1, 1))
	for _, id := range append(r.wallet(0, 1), r.wallet(2, 1)...) {
		if !r.table.MayContain(id) {
			t.Errorf("%x was refused by the units of another page", id)
		}
	}
}

func TestALowerBudgetOrARetiredTableGivesMemoryBack(t *testing.T) {
	r := newPagedRig(Elastic, size.MiB)
	wallet := r.wallet(0, 200)
	r.poll(t, 1, wallet)
	r.SetBudget(10 * size.KiB)
	if memory := r.Stats().Memory; memory > 10*size.KiB || memory < 8*size.KiB {
		t.Errorf("%s is left", memory)
	}
	r.table.Retire()
	if reads := r.poll(t, 2, wallet); reads != len(wallet) || r.Stats().Memory != 0 {
		t.Errorf("%d reads; %+v", reads, r.Stats())
	}
}

func TestStaticPagesKeepTheirOneUnit(t *testing.T) {
	r := newPagedRig(Static, 10*size.KiB)
	r.poll(t, 20, r.wallet(0, 100))
	if stats := r.Stats(); stats.Moves != 0 || stats.Segments[1] == 0 || stats.Segments[2] != 0 {
		t.Errorf("%+v", stats)
	}
}
