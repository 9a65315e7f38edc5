package blockfiles

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	keys := make([]key, 300)
	for i := range keys {
		// Few homes, the last slot among them, make long runs that wrap around.
		keys[i] = key{0xff, 0xff, 0xff, byte(random.IntN(16)<<4 | 0xf), byte(i), byte(i >> 8)}
	}
	var got table
	want := map[entry]bool{}
	latest := func(k key) (best entry) {
		for e := range want {
			if e.key == k && int(e.file)<<8+int(e.offset) > int(best.file)<<8+int(best.offset) {
				best = e
			}
		}
		return best
	}
	for step := range 5000 {
		k := keys[random.IntN(len(keys))]
		switch action := random.IntN(200); {
		case action == 0:
			number := fileNumber(random.IntN(4))
			got.removeFiles([]fileNumber{number})
			maps.DeleteFunc(want, func(e entry, _ bool) bool { return e.file == number })
		case action < 50:
			got.removeLatest(k)
			delete(want, latest(k))
		default:
			e := entry{k, fileNumber(random.IntN(4)), 8 + random.Uint32N(2)}
			got.add(e)
			want[e] = true
		}
		k = keys[random.IntN(len(keys))]
		at, _ := got.latest(k)
		if at != latest(k).position() || got.used != len(want) || len(slices.Collect(got.all())) != len(want) {
			t.Fatalf("step %d: got %v of %d, want %v of %d", step, at, got.used, latest(k), len(want))
		}
	}
}
