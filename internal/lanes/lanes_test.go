package lanes

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dchest/siphash"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

// everyPath has each kernel twice: as it would be used, and made to take even a lone message.
func everyPath() []path {
	paths := shaPaths()
	fastest(paths)
	paths = append(paths, portable)
	for _, p := range shaPaths() {
		p.name += " always"
		paths = append(paths, p)
	}
	return paths
}

func newBatch(p *path, twice bool) *Batch {
	b := &Batch{Twice: twice}
	b.start(p)
	return b
}

// expectDigests hashes messages of the given sizes in one go, each in up to three parts.
func expectDigests(t *testing.T, b *Batch, r *rand.Rand, source []byte, sizes []int) {
	t.Helper()
	got := make([][sha256.Size]byte, len(sizes))
	want := make([][sha256.Size]byte, len(sizes))
	for i, size := range sizes {
		data := source[r.IntN(len(source)-size):][:size]
		second := r.IntN(size + 1)
		first := r.IntN(second + 1)
		b.Add(&got[i], data[:first], data[first:second], data[second:])
		want[i] = sha256.Sum256(data)
		if b.Twice {
			want[i] = sha256.Sum256(want[i][:])
		}
	}
	b.Flush()
	for i, size := range sizes {
		if got[i] != want[i] {
			t.Fatalf("message %d of %d, of %d bytes, twice %t: got %x, want %x",
				i, len(sizes), size, b.Twice, got[i], want[i])
		}
	}
}

func TestEveryLengthHashesAsInTheStandardLibrary(t *testing.T) {
	source := randomBytes(1 << 16)
	for _, p := range everyPath() {
		t.Run(p.name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 0))
			b := newBatch(&p, false)
			for size := range (shortBlocks + 3) * blockSize {
				for _, b.Twice = range []bool{false, true} {
					expectDigests(t, b, r, source, slices.Repeat([]int{size}, maxLanes+p.lanes))
				}
			}
		})
	}
}

func TestMixedLengthsHashAsInTheStandardLibrary(t *testing.T) {
	source := randomBytes(1<<17 + 100)
	for _, p := range everyPath() {
		t.Run(p.name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(2, 0))
			b := newBatch(&p, false)
			for count := range 100 {
				sizes := make([]int, count)
				for i := range sizes {
					sizes[i] = r.IntN(32 << r.IntN(9))
				}
				b.Twice = r.IntN(2) == 0
				expectDigests(t, b, r, source, sizes)
			}
			expectDigests(t, b, r, source, []int{0, longRoom, 300, longRoom + 1, longRoom - 9, 1 << 17})
		})
	}
}

func TestPairsHashAsInTheStandardLibrary(t *testing.T) {
	source := randomBytes(1 << 10)
	for _, p := range everyPath() {
		b := newBatch(&p, true)
		for count := range 2*maxLanes + 2 {
			got := make([][sha256.Size]byte, count)
			want := make([][sha256.Size]byte, count)
			for i := range count {
				pair := source[count+i:][:64]
				b.AddPair(&got[i], (*[32]byte)(pair), (*[32]byte)(pair[32:]))
				once := sha256.Sum256(pair)
				want[i] = sha256.Sum256(once[:])
			}
			b.Flush()
			if !slices.Equal(got, want) {
				t.Fatalf("%s: %d pairs differ", p.name, count)
			}
		}
	}
}

func TestSipHashInLanesEqualsTheLibrarys(t *testing.T) {
	source := randomBytes(1 << 12)
	for _, p := range append(sipPaths(), sipPath{name: "portable"}) {
		for _, size := range []int{32, 36} {
			for count := range 70 {
				key := (*[16]byte)(source[count:])
				data := source[100+count:][:count*size]
				sums := make([]SipSum, count+1)
				p.sum(key, data, size, sums[:count])

				want := make([]SipSum, count+1) // the last must stay untouched
				k0 := binary.LittleEndian.Uint64(key[:])
				k1 := binary.LittleEndian.Uint64(key[8:])
				for i := range count {
					want[i][0], want[i][1] = siphash.Hash128(k0, k1, data[i*size:][:size])
				}
				if !slices.Equal(sums, want) {
					t.Fatalf("%s: %d messages of %d bytes differ", p.name, count, size)
				}
			}
		}
	}
}

func TestTheRaceGoesByTheTimeForEachMessage(t *testing.T) {
	data := make([]byte, 100*blockSize)
	slow := func(*job, int, int) { sha256.Sum256(data) }
	paths := []path{{name: "slow", lanes: 1, kernel: slow}, {name: "wide", lanes: 10_000, kernel: slow}}
	if winner := fastest(paths); winner.name != "wide" {
		t.Errorf("%s beat a path with 10,000 lanes", winner.name)
	}
	if winner := fastest(paths[:1]); winner != &portable {
		t.Errorf("%s beat the portable path, with 25 times the work", winner.name)
	}
}

// Under an emulator, a processor that lacked a feature would leave its kernel untested.
func TestTheProcessorHasTheExpectedPaths(t *testing.T) {
	want, set := os.LookupEnv("EXPECT_PATHS")
	if !set {
		t.Skip("make test-arm64 sets EXPECT_PATHS")
	}
	var names []string
	for _, p := range shaPaths() {
		names = append(names, p.name)
	}
	if got := strings.Join(names, ","); got != want {
		t.Errorf("the paths are %q, not %q", got, want)
	}
}

func BenchmarkSHA256(b *testing.B) {
	const count = 4096
	source := randomBytes(1 << 12)
	digests := make([][sha256.Size]byte, count)
	kinds := []struct {
		name  string
		size  int
		twice bool
	}{{"script", 34, false}, {"merkle", 64, true}, {"txid", 240, true}}
	paths := shaPaths()
	b.Log("the race chooses", fastest(paths).name)
	for _, p := range append(paths, portable) {
		for _, kind := range kinds {
			b.Run(p.name+"/"+kind.name, func(b *testing.B) {
				batch := newBatch(&p, kind.twice)
				for b.Loop() {
					for i := range digests {
						batch.Add(&digests[i], source[:kind.size])
					}
					batch.Flush()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/message")
			})
		}
	}
}

func BenchmarkSipHash(b *testing.B) {
	const count, size = 4096, 36
	data := randomBytes(count * size)
	sums := make([]SipSum, count)
	for _, p := range append(sipPaths(), sipPath{name: "portable"}) {
		b.Run(p.name, func(b *testing.B) {
			for b.Loop() {
				p.sum((*[16]byte)(data), data, size, sums)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/message")
		})
	}
}
