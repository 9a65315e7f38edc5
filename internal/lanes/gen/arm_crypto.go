package main

// sha2Lane is one message's eight registers in the kernel that uses the SHA2 instructions.
type sha2Lane int

// sha2Constants comes after the lanes' registers.
const sha2Constants = vector(8 * shaInterleave)

func (l sha2Lane) state(half int) vector { return vector(8*int(l) + half) }
func (l sha2Lane) words(quad int) vector { return vector(8*int(l) + 2 + quad&3) }
func (l sha2Lane) sum() vector           { return vector(8*int(l) + 6) }
func (l sha2Lane) scratch() vector       { return vector(8*int(l) + 7) }
func (l sha2Lane) saved(half int) string { return at(savedRegister, 32*int(l)+16*half) }

// eachHalf visits both halves of every lane's state.
func eachHalf(visit func(lane sha2Lane, half int)) {
	for lane := range sha2Lane(shaInterleave) {
		visit(lane, 0)
		visit(lane, 1)
	}
}

// interleavedSHA256 writes a kernel that alternates between messages, so that one runs while the other
// waits for a result.
func (a *arm) interleavedSHA256(name string) {
	a.shaArguments(name)
	a.repeat("lanes", shaLanes/shaInterleave, func() {
		a.op("CBNZ", fromRegister, "resume")
		a.op("MOVD", "$initialState<>(SB)", constantsRegister)
		eachHalf(func(lane sha2Lane, half int) {
			a.load(at(constantsRegister, 16*half), lane.scratch())
			a.store(lane.scratch(), lane.saved(half))
		})
		a.label("resume")
		eachHalf(func(lane sha2Lane, half int) { a.load(lane.saved(half), lane.state(half)) })
		a.eachBlock(a.sha2Block)

		a.comment("Write the digests.")
		eachHalf(func(lane sha2Lane, half int) {
			a.swapBytes(lane.state(half))
			a.pointToDigest(int(lane))
			a.store(lane.state(half), at(pointerRegister, 16*half))
		})
		a.op("ADD", immediate(shaInterleave*pointerSize), jobRegister)
		a.op("ADD", immediate(shaInterleave*32), savedRegister)
	})
	a.op("RET")
}

func (a *arm) sha2Block() {
	for lane := range sha2Lane(shaInterleave) {
		a.pointToBlock(int(lane))
		for quad := range 4 {
			a.load(at(pointerRegister, 16*quad), lane.words(quad))
			a.swapBytes(lane.words(quad))
		}
	}
	for quad := range 16 {
		a.comment("Rounds %d to %d.", 4*quad, 4*quad+3)
		a.load(at(constantsRegister, 16*quad), sha2Constants)
		for lane := range sha2Lane(shaInterleave) {
			a.fourRounds(lane, quad)
		}
	}
	eachHalf(func(lane sha2Lane, half int) {
		a.load(lane.saved(half), lane.scratch())
		a.add(lane.scratch(), lane.state(half))
		a.store(lane.state(half), lane.saved(half))
	})
}

func (a *arm) fourRounds(lane sha2Lane, quad int) {
	a.op("VADD", sha2Constants, lane.words(quad), lane.sum())
	if quad < 12 { // the words of 16 rounds later
		a.op("SHA256SU0", lane.words(quad+1), lane.words(quad))
		a.op("SHA256SU1", lane.words(quad+3), lane.words(quad+2), lane.words(quad))
	}
	a.move(lane.state(0), lane.scratch())
	a.op("SHA256H", lane.sum(), lane.state(1).whole(), lane.state(0).whole())
	a.op("SHA256H2", lane.sum(), lane.scratch().whole(), lane.state(1).whole())
}
