package elastic

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"electrod/internal/size"
)

func randomKeys(r *rand.Rand, count int) []Digest {
	keys := make([]Digest, count)
	for i := range keys {
		keys[i] = Digest(r.Uint64())
	}
	return keys
}

// If the units' hashes were related, their error rates would not multiply.
func TestErrorRatesAgreeWithTheory(t *testing.T) {
	const segments, lookups = 20, 1_500_000
	r := rand.New(rand.NewPCG(1, 0))
	var passed [Units]float64
	for range segments {
		keys := randomKeys(r, 6000)
		var units []Unit
		for n := range Units {
			units = append(units, Build(n, keys))
			if len(units[n]) != 3000 || slices.ContainsFunc(keys, func(key Digest) bool { return !units[n].MayContain(n, key) }) {
				t.Fatalf("unit %d has %d bytes, or lost a key", n, len(units[n]))
			}
		}
		for range lookups {
			for key, n := Digest(r.Uint64()), 0; n < Units && units[n].MayContain(n, key); n++ {
				passed[n]++
			}
		}
	}
	for n, count := range passed {
		want := math.Pow(0.6185, float64(BitsPerKey*(n+1))) * segments * lookups
		if t.Logf("%d units: %.3g, and %.3g in theory", n+1, count/segments/lookups, want/segments/lookups); math.Abs(count-want) > 0.04*want+3*math.Sqrt(want) {
			t.Errorf("%d units let %v through, want about %v", n+1, count, want)
		}
	}
}

const testKeys = 200

// rig is segments of equal size, and a budget of so many of their units.
type rig struct {
	*Filters
	rand     *rand.Rand
	all      []*Segment
	loadFail error
}

func newRig(t *testing.T, policy Policy, segments, units int) *rig {
	r := &rig{rand: rand.New(rand.NewPCG(2, 0))}
	r.Filters = New(policy, size.Bytes(units*UnitSize(testKeys)), func(s *Segment, n int) (Unit, error) {
		return Build(n, randomKeys(rand.New(rand.NewPCG(uint64(s.Start), 1)), int(s.Keys))), r.loadFail
	})
	for i := range segments {
		r.all = append(r.all, &Segment{Start: Prefix(i), Keys: testKeys})
	}
	r.Replace(nil, r.all)
	r.Fill(t.Context())
	return r
}

// ask looks up absent keys in the segments, round after round.
func (r *rig) ask(t *testing.T, rounds int, segments ...*Segment) {
	for range rounds {
		for _, s := range segments {
			if r.MayContain(s, Digest(r.rand.Uint64())) {
				r.Wasted(s)
			}
		}
		if r.Adjust(); r.Stats().Memory > r.budget {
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
	r := newRig(t, Elastic, 100, 100)
	for _, hot := range [][]*Segment{r.all[:15], r.all[50:65]} {
		if r.ask(t, 3000, hot...); slices.Min(levels(hot)) < 3 {
			t.Errorf("the hot segments have %v units", levels(hot))
		}
	}
	if stats := r.Stats(); stats.Lookups != 90_000 || stats.Wasted > 900 || stats.Memory != r.budget {
		t.Errorf("%+v", stats)
	}
}

// The last segment of each shard can be tiny, and those are loaded first.
func TestSmallSegmentsDoNotHideTheDonors(t *testing.T) {
	r := newRig(t, Elastic, 0, 102)
	for i := range 140 {
		s := &Segment{Start: Prefix(i), Keys: testKeys}
		if i < 40 {
			s.Keys = 2
		}
		r.all = append(r.all, s)
	}
	r.Replace(nil, r.all)
	r.Fill(t.Context())
	hot := r.all[100:110]
	if r.ask(t, 3000, hot...); slices.Min(levels(hot)) < 3 {
		t.Errorf("the hot segments have %v units", levels(hot))
	}
}

func TestAUnitMovesOnlyIfWasteFalls(t *testing.T) {
	// A second unit saves 0.147 of what a first does, so it needs 6.8 times the misses.
	for busier, want := range map[int][]int{5: {1, 1}, 10: {2, 0}} {
		r := newRig(t, Elastic, 2, 2)
		r.Hint(r.all[0], float32(busier)*1000)
		r.Hint(r.all[1], 1000)
		if r.ask(t, 1, r.all[0]); !slices.Equal(levels(r.all), want) || r.Stats().Moves != int64(want[0]-1) {
			t.Errorf("%d times the misses: %v after %d moves, want %v", busier, levels(r.all), r.Stats().Moves, want)
		}
	}
}

func TestASegmentInUseGivesNothing(t *testing.T) {
	r := newRig(t, Elastic, 2, 2)
	r.Hint(r.all[0], 1e6)
	if r.ask(t, 20, r.all...); !slices.Equal(levels(r.all), []int{1, 1}) {
		t.Errorf("before it expired: %v", levels(r.all))
	}
	if r.ask(t, 5, r.all[0]); !slices.Equal(levels(r.all), []int{2, 0}) {
		t.Errorf("after: %v", levels(r.all))
	}
}

func TestStaticSpreadsEvenlyAndOffLoadsNothing(t *testing.T) {
	for policy, want := range map[Policy][Units + 1]int{Static: {2: 5, 3: 5}, Off: {10}} {
		r := newRig(t, policy, 10, 25)
		if r.ask(t, 500, r.all[9]); r.Stats().Segments != want || (policy == Off) != (r.Stats().Wasted == 500) {
			t.Errorf("%s: %+v", policy, r.Stats())
		}
	}
}

func TestSuccessorsInheritHotness(t *testing.T) {
	r := newRig(t, Elastic, 20, 20)
	old := r.all[0]
	r.ask(t, 300, old)
	before := r.Heats()
	halves := []*Segment{{Start: 0, Generation: 1, Keys: testKeys / 2}, {Start: 99, Generation: 1, Keys: testKeys / 2}}
	had := old.level()
	r.Replace(old, halves)
	after := r.Heats()
	if len(before) != 1 || len(after) != 2 || after[0].Misses != before[0].Misses/2 || had < 3 || slices.Min(levels(halves)) < had || old.level() != 0 {
		t.Errorf("heat %v, then %v; %d units, then %v", before, after, had, levels(halves))
	}
	r.ask(t, 10, old) // from an old snapshot
	if old.level() != 0 {
		t.Error("a retired segment was given units")
	}
}

func TestAUnitThatFailsToLoadCostsNoOtherAnything(t *testing.T) {
	r := newRig(t, Elastic, 5, 5)
	r.loadFail = errors.New("unreadable")
	if r.ask(t, 100, r.all[0]); r.Stats().Segments[1] != 5 {
		t.Errorf("%+v", r.Stats())
	}
}
