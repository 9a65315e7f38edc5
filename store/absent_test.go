package store

import (
	"math/rand/v2"
	"testing"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
	"electrod/store/elastic"
)

func TestTheAbsentCacheKnowsOnlyWhatItWasTold(t *testing.T) {
	type item struct {
		table generation
		id    shortid.ScriptID
	}
	r := rand.New(rand.NewPCG(1, 0))
	cache := newAbsentCache(size.KiB)
	told := map[item]bool{}
	hits := 0
	for range 20_000 {
		// These differ in one bit of the table, or at either end of the ID.
		i := item{table: 1 << r.IntN(3), id: shortid.ScriptID{0: byte(r.IntN(8)), 7: byte(r.IntN(8)), 10: byte(r.IntN(2))}}
		id := shortid.ToWords(i.id)
		if cache.has(i.table, id) {
			hits++
			if !told[i] {
				t.Fatalf("%v passes for absent", i)
			}
		}
		if (int(i.table)+int(i.id[0]+i.id[10]))%2 == 0 {
			cache.add(i.table, id)
			told[i] = true
		}
	}
	if hits == 0 {
		t.Error("nothing was remembered")
	}
}

func TestTheAbsentCacheForgetsWhatWasAskedForLeastLately(t *testing.T) {
	cache := newAbsentCache(absentSetSize)
	for i := range uint64(4) {
		cache.add(1, shortid.Words{Hi: i})
	}
	cache.has(1, shortid.Words{Hi: 0})
	cache.add(1, shortid.Words{Hi: 4})
	for i, want := range []bool{true, false, true, true, true} {
		if cache.has(1, shortid.Words{Hi: uint64(i)}) != want {
			t.Errorf("script %d is remembered: %t", i, !want)
		}
	}
}

func TestAPolledScriptIsReadInVainOnlyOnce(t *testing.T) {
	s, stop, _ := threeTiers(t, new(rigtest.Log))
	stop()
	o := testOptions
	o.FilterPolicy = elastic.Elastic
	o.FilterMemory = 4 * size.KiB // for 32 absent scripts, and no unit of the young tier while RunFilters is not called
	s, err := Open(s.dataDir, nil, o)
	check(t, err)
	defer s.Close()
	poll := func() (wasted int64) {
		before := s.FilterStats().Wasted
		r := rand.New(rand.NewPCG(1, 0))
		for hot := range byte(2) {
			check(t, missIn(s.current, r, 100*hot))
		}
		return s.FilterStats().Wasted - before
	}
	if first, second := poll(), poll(); first == 0 || second != 0 {
		t.Errorf("%d reads were wasted, and then %d", first, second)
	}
}
