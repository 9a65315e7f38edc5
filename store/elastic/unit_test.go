package elastic

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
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
			lost := slices.ContainsFunc(keys, func(key Digest) bool { return !units[n].MayContain(n, key) })
			if len(units[n]) != 3000 || lost {
				t.Fatalf("unit %d has %d bytes, or lost a key", n, len(units[n]))
			}
		}
		for range lookups {
			key := Digest(r.Uint64())
			for n := 0; n < Units && units[n].MayContain(n, key); n++ {
				passed[n]++
			}
		}
	}
	for n, count := range passed {
		want := math.Pow(0.6185, float64(BitsPerKey*(n+1))) * segments * lookups
		if math.Abs(count-want) > 0.04*want+3*math.Sqrt(want) {
			t.Errorf("%d units let %v through, want about %v", n+1, count, want)
		}
	}
}
