package runs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
)

// historyLike makes records of shard 0 in order of number. As on mainnet, 42% have a new ID, and the
// rest an old one with a chance of about 1/rank.
func historyLike(count int) []Record[None] {
	r := rand.New(rand.NewPCG(1, 0))
	var ids []shortid.Words
	records := make([]Record[None], count)
	for i := range records {
		rank := len(ids)
		if rank == 0 || r.Float64() < 0.42 {
			ids = append(ids, shortid.Words{Hi: r.Uint64() >> shardBits, Lo: r.Uint64() << tailBits})
		} else {
			rank = int(math.Pow(float64(rank), r.Float64())) - 1
		}
		records[i].Key = NewKey(ids[rank], chain.TxNum(6*i), 1)
	}
	return records
}

// timeRecords runs a step that handles so many records.
func timeRecords(b *testing.B, records int, step func()) {
	before := rigtest.CPUTime(b)
	for b.Loop() {
		step()
	}
	b.ReportMetric(float64(rigtest.CPUTime(b)-before)/float64(b.N*records), "cpu-ns/record")
}

func BenchmarkMerge(b *testing.B) {
	records := historyLike(3_400_000)
	for _, count := range []int{2, 40, 1700} {
		b.Run(fmt.Sprint(count, " runs"), func(b *testing.B) {
			stream := must(Open(b.TempDir(), "history", &Format[None]{IDSize: shortid.Size}, &Lengths{}))
			writer := NewWriter(stream, size.Bytes(len(records)/count*16*(Shards+2)), 1)
			rigtest.Check(b, writer.Add(records))
			timeRecords(b, len(records), func() {
				var merged int
				merger := stream.Merge(b.Context(), 0, 64*size.MiB)
				for merger.Valid() {
					merged++
					merger.Next()
				}
				if err := merger.Close(); err != nil || merged != len(records) {
					b.Fatalf("%d records of %d: %v", merged, len(records), err)
				}
			})
		})
	}
}

func BenchmarkSort(b *testing.B) {
	for _, count := range []int{20_000, 300_000} {
		b.Run(fmt.Sprint(count, " records"), func(b *testing.B) {
			records := historyLike(count)
			unsorted := make([]Record[None], count)
			var s sorter[None]
			timeRecords(b, count, func() {
				copy(unsorted, records)
				s.sort(unsorted)
			})
		})
	}
}
