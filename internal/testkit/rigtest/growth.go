package rigtest

import (
	"math"
	"runtime"
	"testing"
	"time"
)

// Job is the same work at two sizes, the second ten times the first.
type Job struct {
	Name           string
	Usual, Tenfold func()
}

// Allocated is how many bytes do allocates. It takes the least of a few runs, as other goroutines count too.
func Allocated(do func()) uint64 {
	least := uint64(math.MaxUint64)
	for range 3 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		do()
		runtime.ReadMemStats(&after)
		least = min(least, after.TotalAlloc-before.TotalAlloc)
	}
	return least
}

// ExpectLinearMemory fails for a job whose allocations grow much faster than its size. Slices and maps grow in steps,
// so it allows twice as fast; a quadratic job is ten times as fast.
func ExpectLinearMemory(t *testing.T, jobs []Job) {
	const noise = 1 << 20 // a busy machine makes the index look cold, and it is then read by more goroutines
	for _, job := range jobs {
		usual := Allocated(job.Usual)
		tenfold := Allocated(job.Tenfold)
		t.Logf("%s: %d and %d bytes, %.1f times", job.Name, usual, tenfold, float64(tenfold)/float64(usual))
		if tenfold > 20*usual+noise {
			t.Errorf("%s: ten times the size allocates %d bytes, against %d", job.Name, tenfold, usual)
		}
	}
}

// MeasureGrowth reports how many times the CPU time each job takes at ten times its size.
func MeasureGrowth(b *testing.B, jobs []Job) {
	for _, job := range jobs {
		b.Run(job.Name, func(b *testing.B) {
			var tenUsual, tenfold time.Duration
			for b.Loop() {
				start := CPUTime(b)
				for range 10 {
					job.Usual()
				}
				between := CPUTime(b)
				job.Tenfold()
				tenUsual += between - start
				tenfold += CPUTime(b) - between
			}
			b.ReportMetric(10*float64(tenfold)/float64(tenUsual), "times")
		})
	}
}
