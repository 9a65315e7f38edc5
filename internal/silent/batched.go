package silent

/*
#cgo CFLAGS: -O3
#include "silent.h"
*/
import "C"

import (
	"sync"
	"unsafe"

	"electrod/internal/secp"
)

// BatchSize is how many tweaks share their inversions.
const BatchSize = C.BATCH

// Path is one way to do a scan's arithmetic. All give the same results.
type Path struct {
	Name string
	// These are nil for the library's path. See silent.h.
	multiply func(p *C.plan, tweaks *C.uint8_t, count C.int, secrets *C.uint8_t, scratch unsafe.Pointer) C.int
	outputs  func(p *C.plan, hashes *C.uint8_t, count C.int, outputs *C.uint8_t, scratch unsafe.Pointer) C.int
}

// Library is the plain loop over libsecp256k1. The other paths fall back on it, and are tested against it.
var Library = Path{Name: "libsecp256k1"}

var portable = Path{
	Name: "portable",
	multiply: func(p *C.plan, tweaks *C.uint8_t, count C.int, secrets *C.uint8_t, scratch unsafe.Pointer) C.int {
		return C.multiply_portable(p, tweaks, count, secrets, scratch)
	},
	outputs: func(p *C.plan, hashes *C.uint8_t, count C.int, outputs *C.uint8_t, scratch unsafe.Pointer) C.int {
		return C.outputs_portable(p, &baseTable()[0], hashes, count, outputs, scratch)
	},
}

// Paths lists those that this processor has, the fastest last.
func Paths() []Path { return append([]Path{Library, portable}, vectorPaths()...) }

// Fastest is the path that a server uses.
var Fastest = Paths()[len(Paths())-1]

type workspace struct {
	scratch [C.SCRATCH]byte
	secrets [BatchSize]PublicKey
	hashes  [BatchSize][32]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func firstByte[T any](items []T) *C.uint8_t { return (*C.uint8_t)(unsafe.Pointer(&items[0])) }

// batch does up to BatchSize tweaks. It fails for the few inputs that its formulas do not cover.
func (p Path) batch(w *Wallet, tweaks []PublicKey, outputs []OutputKey) bool {
	space := workspaces.Get().(*workspace)
	defer workspaces.Put(space)
	scratch := unsafe.Pointer(&space.scratch)
	count := C.int(len(tweaks))
	if p.multiply(&w.plan.c, firstByte(tweaks), count, firstByte(space.secrets[:]), scratch) == 0 {
		return false
	}
	for i := range tweaks {
		space.hashes[i] = firstOutputHash(&space.secrets[i])
	}
	return p.outputs(&w.plan.c, firstByte(space.hashes[:]), count, firstByte(outputs), scratch) == 1
}

// plan is a wallet as the batched paths take it.
type plan struct {
	c      C.plan
	usable bool
}

// newPlan takes the keys that hash·G is to be added to.
func newPlan(scanKey *[32]byte, spendKeys []secp.Point) (p plan) {
	for half, digits := range recode(scanKey) {
		for i, digit := range digits {
			p.c.digits[half][i] = C.uint8_t(digit)
		}
	}
	p.c.offset_count = C.int(len(spendKeys))
	for i, key := range spendKeys {
		offset, ok := key.PlusTimesG(&tableBias)
		if !ok {
			return p
		}
		p.c.offsets[i] = stored(offset)
	}
	p.usable = true
	return p
}

const (
	keyDigits   = C.KEY_DIGITS
	hashDigits  = C.HASH_DIGITS
	hashEntries = C.HASH_ENTRIES
)

type storedPoint = C.stored_point

func stored(p secp.Point) (s storedPoint) {
	x, y := p.Coordinates()
	for i := range C.LIMBS {
		s.x[i] = C.uint64_t(bitsAt(&x, 52*i, 52))
		s.y[i] = C.uint64_t(bitsAt(&y, 52*i, 52))
	}
	return s
}
