package main

// In the NEON kernel a register holds the same word of four lanes. V0 to V7 are the state,
// V8 to V23 the last 16 words of the message schedule, and the rest are scratch.
var neonState = [8]vector{0, 1, 2, 3, 4, 5, 6, 7}

const (
	term vector = 24 + iota
	shiftedLeft
	shifted
	constant
	firstRow // and the three after it
)

func neonWord(round int) vector { return vector(8 + round&15) }

func (a *arm) neonSHA256(name string) {
	a.shaArguments(name)
	a.op("CBNZ", fromRegister, "resume")
	a.op("MOVD", "$initialState<>(SB)", constantsRegister)
	for i := range neonState {
		a.nextConstant()
		a.store(constant, at(savedRegister, 16*i))
	}
	a.label("resume")
	for i, word := range neonState {
		a.load(at(savedRegister, 16*i), word)
	}
	a.eachBlock(a.neonBlock)

	a.comment("Write the digests.")
	for first := 0; first < 8; first += 4 {
		a.transpose(neonState[first])
		for lane := range 4 {
			a.swapBytes(neonState[first+lane])
			a.pointToDigest(lane)
			a.store(neonState[first+lane], at(pointerRegister, 4*first))
		}
	}
	a.op("RET")
}

func (a *arm) neonBlock() {
	for lane := range 4 {
		a.pointToBlock(lane)
		for first := 0; first < 16; first += 4 {
			a.load(at(pointerRegister, 4*first), neonWord(first+lane))
			a.swapBytes(neonWord(first + lane))
		}
	}
	for first := 0; first < 16; first += 4 {
		a.transpose(neonWord(first))
	}
	for round := range 16 {
		a.comment("Round %d.", round)
		a.neonRound(round)
	}
	a.repeat("rounds", 3, func() {
		for round := range 16 {
			a.comment("Rounds %d, %d and %d.", round+16, round+32, round+48)
			a.add(neonWord(round-7), neonWord(round))
			a.addMixed(smallSigma0, neonWord(round-15), neonWord(round))
			a.addMixed(smallSigma1, neonWord(round-2), neonWord(round))
			a.neonRound(round)
		}
	})
	for i, word := range neonState {
		a.load(at(savedRegister, 16*i), term)
		a.add(term, word)
		a.store(word, at(savedRegister, 16*i))
	}
}

// nextConstant fills every lane of a register with the next word of a table.
func (a *arm) nextConstant() {
	a.op("VLD1R.P", at(constantsRegister, 4), "["+constant.String()+"]")
}

func (a *arm) neonRound(round int) {
	va, vb, vc, vd, ve, vf, vg, vh := renamed(neonState, round)
	a.nextConstant()
	a.add(neonWord(round), vh)
	a.add(constant, vh)

	a.move(ve, term)
	a.op("VBSL", vg.bytes(), vf.bytes(), term.bytes()) // f where e is set, and otherwise g
	a.add(term, vh)
	a.addMixed(bigSigma1, ve, vh)
	a.add(vh, vd)

	a.xor(vb, vc, term)
	a.op("VBSL", vb.bytes(), va.bytes(), term.bytes()) // the majority: a where b and c differ
	a.add(term, vh)
	a.addMixed(bigSigma0, va, vh)
}

// addMixed sums the shifts to each side apart, for two short chains of dependent instructions.
func (a *arm) addMixed(s sigma, x, into vector) {
	xorShifted := func(shift string, bits int, sum vector) {
		a.op(shift, immediate(bits), x, shifted)
		a.xor(shifted, sum, sum)
	}
	a.op("VUSHR", immediate(s.rotations[0]), x, term)
	a.op("VSHL", immediate(32-s.rotations[0]), x, shiftedLeft)
	for _, bits := range s.rotations[1:] {
		xorShifted("VUSHR", bits, term)
		xorShifted("VSHL", 32-bits, shiftedLeft)
	}
	if s.shift > 0 {
		xorShifted("VUSHR", s.shift, term)
	}
	a.xor(shiftedLeft, term, term)
	a.add(term, into)
}

// transpose turns the four-by-four words of the registers from first on.
func (a *arm) transpose(first vector) {
	for pair := vector(0); pair < 4; pair += 2 {
		a.op("VZIP1", first+pair+1, first+pair, firstRow+pair)
		a.op("VZIP2", first+pair+1, first+pair, firstRow+pair+1)
	}
	for half := range vector(2) {
		upper := (firstRow + half).doubles()
		lower := (firstRow + half + 2).doubles()
		a.op("VZIP1", lower, upper, (first + 2*half).doubles())
		a.op("VZIP2", lower, upper, (first + 2*half + 1).doubles())
	}
}
