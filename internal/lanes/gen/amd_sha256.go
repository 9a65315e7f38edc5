package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// shaVectors writes a SHA-256 kernel in which a register holds the same word of every lane.
type shaVectors struct {
	vectors
	job      Mem
	state    [8]VecVirtual
	schedule Mem // the last 16 words of the message schedule
}

func vectorSHA256(name string, v vectors) {
	job, offset, end := shaArguments(name)
	k := shaVectors{vectors: v, job: job, schedule: alignedLocal(16*v.size(), v.size())}
	for i := range k.state {
		k.state[i] = k.register()
	}

	TESTQ(offset, offset)
	JNZ(LabelRef("resume"))
	for i := range k.state {
		k.move(k.apply(VPBROADCASTD, initialTable.Offset(4*i)), k.saved(i))
	}
	Label("resume")
	for i, word := range k.state {
		k.move(k.saved(i), word)
	}

	Label("block")
	k.readBlock(offset)
	k.rounds()
	for i, word := range k.state {
		VPADDD(k.saved(i), word, word)
		k.move(word, k.saved(i))
	}
	ADDQ(U8(blockSize), offset)
	CMPQ(offset, end)
	JB(LabelRef("block"))

	k.writeDigests()
	VZEROUPPER()
	RET()
}

func alignedLocal(size, alignment int) Mem {
	start := GP64()
	LEAQ(AllocLocal(size+alignment).Offset(alignment-1), start)
	ANDQ(I8(-alignment), start)
	return Mem{Base: start}
}

func (k *shaVectors) saved(i int) Mem    { return k.job.Offset(stateField + i*k.size()) }
func (k *shaVectors) word(round int) Mem { return k.schedule.Offset(round & 15 * k.size()) }

func (k *shaVectors) readBlock(offset Register) {
	Comment("Read a block of each lane.")
	swap := k.repeatPart(swapWordsTable)
	for first := 0; first < 16; first += 4 {
		var rows [4]VecVirtual
		for row := range rows {
			rows[row] = k.gather(func(part int) Mem {
				return follow(k.job.Offset(messagesField), 4*part+row).Idx(offset, 1).Offset(4 * first)
			})
		}
		for i, word := range k.transpose(rows) {
			k.move(k.apply(VPSHUFB, swap, word), k.word(first+i))
		}
	}
}

func (k *shaVectors) writeDigests() {
	Comment("Write the digests.")
	swap := k.repeatPart(swapWordsTable)
	for first := 0; first < 8; first += 4 {
		for row, words := range k.transpose([4]VecVirtual(k.state[first:])) {
			k.scatter(k.apply(VPSHUFB, swap, words), func(part int) Mem {
				return follow(k.job.Offset(digestsField), 4*part+row).Offset(4 * first)
			})
		}
	}
}

// rounds loops over the last 48, which keeps the code within the processor's cache of decoded instructions.
func (k *shaVectors) rounds() {
	constants := Mem{Base: GP64()}
	LEAQ(roundTable, constants.Base)
	for round := range 16 {
		Commentf("Round %d.", round)
		k.round(round, k.word(round), constants)
	}
	passes := GP32()
	MOVL(U32(3), passes)
	Label("rounds")
	ADDQ(U8(16*4), constants.Base)
	for round := range 16 {
		Commentf("Rounds %d, %d and %d.", round+16, round+32, round+48)
		k.round(round, k.nextWord(round), constants)
	}
	DECL(passes)
	JNZ(LabelRef("rounds"))
}

func (k *shaVectors) nextWord(round int) VecVirtual {
	word := k.mix(smallSigma0, k.load(k.word(round-15)))
	VPADDD(k.word(round-16), word, word)
	VPADDD(k.word(round-7), word, word)
	VPADDD(k.mix(smallSigma1, k.load(k.word(round-2))), word, word)
	k.move(word, k.word(round))
	return word
}

func (k *shaVectors) round(round int, word Op, constants Mem) {
	a, b, c, d, e, f, g, h := renamed(k.state, round)
	VPADDD(word, h, h)
	VPADDD(k.apply(VPBROADCASTD, constants.Offset(4*round)), h, h)
	VPADDD(k.choose(e, f, g), h, h)
	VPADDD(k.mix(bigSigma1, e), h, h)
	VPADDD(h, d, d)
	VPADDD(k.majority(a, b, c), h, h)
	VPADDD(k.mix(bigSigma0, a), h, h)
}

func (k *shaVectors) mix(s sigma, x VecVirtual) VecVirtual {
	if k.vectors == avx2 {
		return k.mixByShifts(s, x)
	}
	var terms []VecVirtual
	for _, bits := range s.rotations {
		terms = append(terms, k.apply(VPRORD, U8(bits), x))
	}
	if s.shift > 0 {
		terms = append(terms, k.apply(VPSRLD, U8(s.shift), x))
	}
	VPTERNLOGD(U8(xorOfThree), terms[2], terms[1], terms[0])
	return terms[0]
}

// mixByShifts sums the shifts to each side apart, for two short chains of dependent instructions.
func (k *shaVectors) mixByShifts(s sigma, x VecVirtual) VecVirtual {
	right := k.apply(VPSRLD, U8(s.rotations[0]), x)
	left := k.apply(VPSLLD, U8(32-s.rotations[0]), x)
	for _, bits := range s.rotations[1:] {
		k.xorInto(k.apply(VPSRLD, U8(bits), x), right)
		k.xorInto(k.apply(VPSLLD, U8(32-bits), x), left)
	}
	if s.shift > 0 {
		k.xorInto(k.apply(VPSRLD, U8(s.shift), x), right)
	}
	k.xorInto(left, right)
	return right
}

// choose takes each bit from f where e has it set, and otherwise from g.
func (k *shaVectors) choose(e, f, g VecVirtual) VecVirtual {
	if k.vectors == avx512 {
		result := k.load(e)
		VPTERNLOGD(U8(choice), g, f, result)
		return result
	}
	result := k.register()
	VPXOR(f, g, result)
	VPAND(e, result, result)
	VPXOR(g, result, result)
	return result
}

func (k *shaVectors) majority(a, b, c VecVirtual) VecVirtual {
	if k.vectors == avx512 {
		result := k.load(a)
		VPTERNLOGD(U8(majority), c, b, result)
		return result
	}
	result := k.register()
	both := k.register()
	VPXOR(b, c, result)
	VPAND(b, c, both)
	VPAND(a, result, result)
	VPXOR(both, result, result)
	return result
}
