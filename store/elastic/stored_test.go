package elastic

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"electrod/internal/shortid"
	"electrod/internal/size"
)

const (
	testKeys  = 200
	testWidth = 1 << 40 // of a segment, in prefixes
)

// keysOf are the IDs that a test's segment holds.
func keysOf(first, last Prefix, count int) []shortid.Words {
	r := rand.New(rand.NewPCG(uint64(first), 1))
	ids := make([]shortid.Words, count)
	for i := range ids {
		ids[i] = randomIDIn(r, first, last)
	}
	return ids
}

func randomIDIn(r *rand.Rand, first, last Prefix) shortid.Words {
	return shortid.Words{Hi: uint64(first) + r.Uint64N(uint64(last-first)), Lo: r.Uint64() >> 40 << 40}
}

func digests(dst []Digest, ids []shortid.Words) []Digest {
	for _, id := range ids {
		dst = append(dst, NewDigest(id))
	}
	return dst
}

func evenSegments(count int, width Prefix, keys uint32) (segments []*Segment) {
	for i := range Prefix(count) {
		segments = append(segments, &Segment{First: i * width, Last: (i+1)*width - 1, Keys: keys})
	}
	return segments
}

// storedRig is one table, and a budget of so many units of testKeys.
type storedRig struct {
	*Filters
	table    *Table
	rand     *rand.Rand
	all      []*Segment
	loadFail error
}

func newStoredRig(t *testing.T, policy Policy, segments []*Segment, units int) *storedRig {
	r := &storedRig{rand: rand.New(rand.NewPCG(2, 0)), all: segments}
	r.Filters = New(policy, size.Bytes(units*UnitSize(testKeys)))
	r.table = r.NewStoredTable(segments, r.load)
	r.table.Fill(t.Context(), r.budget)
	return r
}

func newEvenRig(t *testing.T, policy Policy, segments, units int) *storedRig {
	return newStoredRig(t, policy, evenSegments(segments, testWidth, testKeys), units)
}

func (r *storedRig) load(s *Segment, n int) (Unit, error) {
	return Build(n, digests(nil, keysOf(s.First, s.Last, int(s.Keys)))), r.loadFail
}

func (r *storedRig) lookUp(id shortid.Words) {
	if r.table.MayContain(id) {
		r.table.Wasted(id, Page{})
	}
}

// ask looks up absent keys in the segments, round after round.
func (r *storedRig) ask(t *testing.T, rounds int, segments ...*Segment) {
	for range rounds {
		for _, s := range segments {
			r.lookUp(randomIDIn(r.rand, s.First, s.Last))
		}
		r.Adjust()
		if r.Stats().Memory > r.budget {
			t.Fatalf("%s is over the budget", r.Stats().Memory)
		}
	}
}

func levels(segments []*Segment) (all []int) {
	for _, s := range segments {
		all = append(all, s.level())
	}
	return all
}

func TestUnitsFollowTheHotSegments(t *testing.T) {
	r := newEvenRig(t, Elastic, 100, 100)
	for _, hot := range [][]*Segment{r.all[:15], r.all[50:65]} {
		r.ask(t, 3000, hot...)
		if slices.Min(levels(hot)) < 3 {
			t.Errorf("the hot segments have %v units", levels(hot))
		}
	}
	if stats := r.Stats(); stats.Lookups != 90_000 || stats.Wasted > 900 || stats.Memory != r.budget {
		t.Errorf("%+v", stats)
	}
	for _, s := range r.all {
		for _, id := range keysOf(s.First, s.Last, testKeys) {
			if !r.table.MayContain(id) {
				t.Fatal("a key was lost")
			}
		}
	}
}

func TestAWalletThatAsksOnceLoadsNoUnit(t *testing.T) {
	r := newEvenRig(t, Elastic, 1000, 2500)
	filled := r.Stats().Loads
	r.ask(t, 1, r.all...)
	if stats := r.Stats(); stats.Loads != filled || stats.Wasted == 0 || stats.Wasted > 30 {
		t.Errorf("%d units were loaded at the start; then %+v", filled, stats)
	}
}

// A table's last segment can be tiny, and those are loaded first.
func TestSmallSegmentsDoNotHideTheDonors(t *testing.T) {
	segments := evenSegments(140, testWidth, testKeys)
	for _, s := range segments[:40] {
		s.Keys = 2
	}
	r := newStoredRig(t, Elastic, segments, 102)
	hot := r.all[100:110]
	r.ask(t, 3000, hot...)
	if slices.Min(levels(hot)) < 3 {
		t.Errorf("the hot segments have %v units", levels(hot))
	}
}

func TestAUnitMovesOnlyIfWasteFalls(t *testing.T) {
	// A second unit saves 0.147 of what a first does, so it needs 6.8 times the misses.
	for busier, want := range map[float32][]int{5: {1, 1}, 10: {2, 0}} {
		r := newEvenRig(t, Elastic, 2, 2)
		r.all[0].heat = busier * 1000
		r.all[1].heat = 1000
		r.table.Wasted(shortid.Words{}, Page{})
		r.Adjust()
		if !slices.Equal(levels(r.all), want) || r.Stats().Moves != int64(want[0]-1) {
			t.Errorf("%v times the misses: %v after %d moves, want %v", busier, levels(r.all), r.Stats().Moves, want)
		}
	}
}

func TestASegmentInUseGivesNothing(t *testing.T) {
	r := newEvenRig(t, Elastic, 2, 2)
	r.all[0].heat = 1e6
	r.ask(t, 50, r.all...)
	if !slices.Equal(levels(r.all), []int{1, 1}) {
		t.Errorf("before it expired: %v", levels(r.all))
	}
	r.ask(t, 50, r.all[0])
	if !slices.Equal(levels(r.all), []int{2, 0}) {
		t.Errorf("after: %v", levels(r.all))
	}
}

func TestStaticSpreadsEvenlyAndOffLoadsNothing(t *testing.T) {
	for policy, want := range map[Policy][Units + 1]int{Static: {2: 5, 3: 5}, Off: {10}} {
		r := newEvenRig(t, policy, 10, 25)
		r.ask(t, 500, r.all[9])
		if r.Stats().Segments != want || (policy == Off) != (r.Stats().Wasted == 500) {
			t.Errorf("%s: %+v", policy, r.Stats())
		}
	}
}

func TestSuccessorsInheritHotness(t *testing.T) {
	r := newEvenRig(t, Elastic, 20, 20)
	r.all[0].heat = 600
	r.all[1].heat = 300
	thirds := evenSegments(30, testWidth*2/3, testKeys) // the second overlaps a third of each
	table := r.NewStoredTable(thirds, r.load)
	table.Inherit(r.table)
	r.table.Retire()
	table.Fill(t.Context(), r.budget)

	for i, want := range []float32{400, 300, 200, 0} {
		if heat := thirds[i].heat; heat < want-1 || heat > want+1 {
			t.Errorf("segment %d has heat %v, want %v", i, heat, want)
		}
	}
	if slices.Min(levels(thirds[:3])) < 3 || slices.Max(levels(thirds[3:])) > 1 {
		t.Errorf("the successors have %v units", levels(thirds))
	}
	r.ask(t, 10, r.all[0]) // from an old snapshot
	if slices.Max(levels(r.all)) != 0 {
		t.Error("a retired segment has units")
	}
}

func TestAUnitThatFailsToLoadCostsNoOtherAnything(t *testing.T) {
	r := newEvenRig(t, Elastic, 5, 5)
	r.loadFail = errors.New("unreadable")
	r.ask(t, 200, r.all[0])
	if stats := r.Stats(); stats.Segments[1] != 5 || stats.Loads != 6 {
		t.Errorf("%+v", stats)
	}
}
