package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// sipVectors writes a kernel for SipHash-2-4 with 128 bits of output, over messages of 32 to 39 bytes.
// It keeps two sets of lanes, so that one runs while the other waits for a result.
type sipVectors struct {
	vectors
	sets   [2][4]VecVirtual
	first  Register // the first message of this turn
	stride Register // a message's size
}

func vectorSipHash(name string, v vectors) {
	TEXT(name, NOSPLIT, "func(start *[6]uint64, messages *byte, size int, sums *[2]uint64, count int)")
	start := Mem{Base: Load(Param("start"), GP64())}
	k := sipVectors{vectors: v}
	k.first = Load(Param("messages"), GP64())
	k.stride = Load(Param("size"), GP64())
	sums := Mem{Base: Load(Param("sums"), GP64())}
	count := Load(Param("count"), GP64())
	perTurn := len(k.sets) * k.lanes()

	Label("turn")
	for set := range k.sets {
		for i := range k.sets[set] {
			k.sets[set][i] = k.apply(VPBROADCASTQ, start.Offset(8*i))
		}
	}
	for offset := 0; offset < 32; offset += 16 {
		low, high := k.readWords(func(message Mem) Mem { return message.Offset(offset) })
		k.absorb(low)
		k.absorb(high)
	}
	Comment("The last word is what is left of the message, under its size.")
	_, last := k.readWords(func(message Mem) Mem { return message.Idx(k.stride, 1).Offset(-16) })
	for _, word := range last {
		VPSRLVQ(k.apply(VPBROADCASTQ, start.Offset(4*8)), word, word)
		k.xorInto(k.apply(VPBROADCASTQ, start.Offset(5*8)), word)
	}
	k.absorb(last)

	low := k.squeeze(2, 0xee)
	high := k.squeeze(1, 0xdd)
	for set := range k.sets {
		k.move(k.apply(VPUNPCKLQDQ, high[set], low[set]), sums.Offset(2*set*k.size()))
		k.move(k.apply(VPUNPCKHQDQ, high[set], low[set]), sums.Offset((2*set+1)*k.size()))
	}
	step := GP64()
	IMUL3Q(U8(perTurn), k.stride, step)
	ADDQ(step, k.first)
	ADDQ(U32(16*perTurn), sums.Base)
	SUBQ(U8(perTurn), count)
	JA(LabelRef("turn"))
	VZEROUPPER()
	RET()
}

func (k *sipVectors) lanes() int { return k.size() / 8 }

// readWords loads two neighbouring words of every message.
func (k *sipVectors) readWords(place func(message Mem) Mem) (low, high [2]VecVirtual) {
	message := GP64()
	MOVQ(k.first, message)
	SUBQ(k.stride, message)
	next := func(int) Mem {
		ADDQ(k.stride, message)
		return place(Mem{Base: message})
	}
	for set := range k.sets {
		earlier := k.gather(next)
		later := k.gather(next)
		low[set] = k.apply(VPUNPCKLQDQ, later, earlier)
		high[set] = k.apply(VPUNPCKHQDQ, later, earlier)
	}
	return low, high
}

func (k *sipVectors) absorb(words [2]VecVirtual) {
	for set, v := range k.sets {
		k.xorInto(words[set], v[3])
	}
	k.rounds(2)
	for set, v := range k.sets {
		k.xorInto(words[set], v[0])
	}
}

// squeeze marks one of the four state words, and gives 64 bits of output.
func (k *sipVectors) squeeze(marked int, mark uint32) (sums [2]VecVirtual) {
	scalar := GP64()
	MOVQ(U32(mark), scalar)
	marks := k.register()
	VMOVQ(scalar, marks.AsX())
	VPBROADCASTQ(marks.AsX(), marks)
	for _, v := range k.sets {
		k.xorInto(marks, v[marked])
	}
	k.rounds(4)
	for set, v := range k.sets {
		sums[set] = k.load(v[0])
		for _, word := range v[1:] {
			k.xorInto(word, sums[set])
		}
	}
	return sums
}

func (k *sipVectors) rounds(count int) {
	for range count {
		for _, v := range k.sets {
			k.addRotateXor(v[0], v[1], 13)
			k.addRotateXor(v[2], v[3], 16)
			k.rotate(v[0], 32)
		}
		for _, v := range k.sets {
			k.addRotateXor(v[2], v[1], 17)
			k.addRotateXor(v[0], v[3], 21)
			k.rotate(v[2], 32)
		}
	}
}

func (k *sipVectors) addRotateXor(sum, other VecVirtual, bits int) {
	VPADDQ(other, sum, sum)
	k.rotate(other, bits)
	k.xorInto(sum, other)
}

// rotate turns to the left.
func (k *sipVectors) rotate(x VecVirtual, bits int) {
	switch {
	case bits == 32:
		VPSHUFD(U8(0b10_11_00_01), x, x)
	case k.vectors == avx512:
		VPROLQ(U8(bits), x, x)
	default:
		carried := k.apply(VPSRLQ, U8(64-bits), x)
		VPSLLQ(U8(bits), x, x)
		k.xorInto(carried, x)
	}
}
