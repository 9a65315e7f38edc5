// Command gen writes the assembly of package lanes. It is a module of its own, so that
// electrod does not depend on avo.
package main

import (
	"log"
	"math"
	"math/big"
	"os"

	"github.com/mmcloughlin/avo/build"
)

func main() {
	if err := os.WriteFile("../kernels_arm64.s", generateARM64(), 0o644); err != nil {
		log.Fatal(err)
	}
	generateAMD64()
	build.Generate()
}

// Where the fields of lanes.job lie.
const (
	pointerSize   = 8
	maxLanes      = 16
	messagesField = 0
	digestsField  = maxLanes * pointerSize
	stateField    = 2 * maxLanes * pointerSize
)

const (
	blockSize     = 64
	shaLanes      = 4 // of the kernels that use SHA instructions
	shaInterleave = 2 // of which so many run at once
)

// sigma is one of the four mixing functions of FIPS 180-4, section 4.1.2: the exclusive or of
// a word's rotations to the right, and perhaps of a shift.
type sigma struct {
	rotations []int
	shift     int
}

var (
	bigSigma0   = sigma{rotations: []int{2, 13, 22}}
	bigSigma1   = sigma{rotations: []int{6, 11, 25}}
	smallSigma0 = sigma{rotations: []int{7, 18}, shift: 3}
	smallSigma1 = sigma{rotations: []int{17, 19}, shift: 10}

	initialState   = rootFractions(math.Sqrt, 8)
	roundConstants = rootFractions(math.Cbrt, 64)
)

// rootFractions gives the first 32 bits after the point in a root of each of the first primes,
// which is how FIPS 180-4 defines its constants.
func rootFractions(root func(float64) float64, count int) (words []uint32) {
	for n := int64(2); len(words) < count; n++ {
		if big.NewInt(n).ProbablyPrime(0) {
			_, fraction := math.Modf(root(float64(n)))
			words = append(words, uint32(fraction*(1<<32)))
		}
	}
	return words
}

// renamed gives the working variables a to h of a round. They change names instead of registers.
func renamed[R any](state [8]R, round int) (a, b, c, d, e, f, g, h R) {
	at := func(i int) R { return state[(i-round)&7] }
	return at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)
}
