// Package lanes hashes many messages at once, one in each lane of the processor's vector registers.
// A portable path gives the same results everywhere else.
package lanes

import (
	"crypto/sha256"
	"math"
	"sync"
	"time"
)

//go:generate go run -C gen . -out ../kernels_amd64.s

const (
	blockSize = sha256.BlockSize
	maxLanes  = 16
)

// job is what a SHA-256 kernel works on. The generator repeats its layout.
type job struct {
	messages [maxLanes]*byte // padded
	digests  [maxLanes]*[sha256.Size]byte
	_        [maxLanes * sha256.Size]byte // the kernel's state, in whatever order suits it
}

// path is one way to compute SHA-256.
type path struct {
	name  string
	lanes int // divides maxLanes
	// kernel hashes the blocks between two offsets of each message, and writes the digests so far.
	// It starts afresh from offset 0, and otherwise goes on from its last call. The portable path has none.
	kernel func(j *job, from, to int)
	// breakEven is how many lanes must be busy for the kernel to beat crypto/sha256.
	breakEven float64
}

var portable = path{name: "portable", lanes: 1}

// Path names the way in which this process computes SHA-256.
func Path() string { return chosen().name }

// chosen comes from a race of about a millisecond, as feature flags do not tell: whether wide vectors
// beat SHA instructions differs between processors that have both.
var chosen = sync.OnceValue(func() *path { return fastest(shaPaths()) })

func fastest(paths []path) *path {
	var message [4*blockSize - paddingOverhead]byte
	var padded [4 * blockSize]byte
	var digest [sha256.Size]byte
	var j job
	for lane := range maxLanes {
		j.messages[lane] = &padded[0]
		j.digests[lane] = &digest
	}
	runners := []func(){func() { digest = sha256.Sum256(message[:]) }}
	for _, p := range paths {
		runners = append(runners, func() { p.kernel(&j, 0, len(padded)) })
	}
	times := race(runners)

	best := &portable
	bestTime := times[0]
	for i := range paths {
		p := &paths[i]
		p.breakEven = times[1+i] / times[0]
		perMessage := times[1+i] / float64(p.lanes)
		if perMessage < bestTime {
			best = p
			bestTime = perMessage
		}
	}
	return best
}

// race gives each runner's best time, which leaves out warming up and other programs' turns.
func race(runners []func()) []float64 {
	const heats, laps = 20, 8
	times := make([]float64, len(runners))
	for i := range times {
		times[i] = math.Inf(1)
	}
	for range heats {
		for i, run := range runners {
			start := time.Now()
			for range laps {
				run()
			}
			times[i] = min(times[i], float64(time.Since(start)))
		}
	}
	return times
}
