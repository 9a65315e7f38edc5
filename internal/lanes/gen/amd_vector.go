package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// vectors is an instruction set, named by the size of its registers in bytes.
type vectors int

const (
	avx2   vectors = 32
	avx512 vectors = 64
)

// partSize is the stretch of a register within which shuffles work.
const partSize = 16

// Truth tables for VPTERNLOGD.
const (
	xorOfThree = 0x96
	choice     = 0xca
	majority   = 0xe8
)

func (v vectors) size() int  { return int(v) }
func (v vectors) parts() int { return v.size() / partSize }

func (v vectors) register() VecVirtual {
	if v == avx512 {
		return ZMM()
	}
	return YMM()
}

// apply puts an instruction's result in a new register.
func (v vectors) apply(instruction func(...Op), operands ...Op) VecVirtual {
	result := v.register()
	instruction(append(operands, result)...)
	return result
}

func (v vectors) move(from, to Op) {
	if v == avx512 {
		VMOVDQU64(from, to)
	} else {
		VMOVDQU(from, to)
	}
}

func (v vectors) load(from Op) VecVirtual {
	result := v.register()
	v.move(from, result)
	return result
}

// xorInto changes its second operand.
func (v vectors) xorInto(from, into Op) {
	if v == avx512 {
		VPXORQ(from, into, into)
	} else {
		VPXOR(from, into, into)
	}
}

// repeatPart fills a register with copies of 16 bytes.
func (v vectors) repeatPart(from Mem) VecVirtual {
	if v == avx512 {
		return v.apply(VBROADCASTI32X4, from)
	}
	result := v.register()
	VBROADCASTI128(from, result)
	return result
}

// gather loads each part of a register from its own place.
func (v vectors) gather(place func(part int) Mem) VecVirtual {
	result := v.repeatPart(place(0))
	for part := 1; part < v.parts(); part++ {
		if v == avx512 {
			VINSERTI32X4(U8(part), place(part), result, result)
		} else {
			VINSERTI128(U8(part), place(part), result, result)
		}
	}
	return result
}

// scatter is the reverse of gather.
func (v vectors) scatter(from VecVirtual, place func(part int) Mem) {
	VMOVDQU(from.AsX(), place(0))
	for part := 1; part < v.parts(); part++ {
		if v == avx512 {
			VEXTRACTI32X4(U8(part), from, place(part))
		} else {
			VEXTRACTI128(U8(part), from, place(part))
		}
	}
}

// transpose turns the four-by-four words in each part of the rows.
func (v vectors) transpose(rows [4]VecVirtual) [4]VecVirtual {
	low01 := v.apply(VPUNPCKLDQ, rows[1], rows[0])
	high01 := v.apply(VPUNPCKHDQ, rows[1], rows[0])
	low23 := v.apply(VPUNPCKLDQ, rows[3], rows[2])
	high23 := v.apply(VPUNPCKHDQ, rows[3], rows[2])
	return [4]VecVirtual{
		v.apply(VPUNPCKLQDQ, low23, low01),
		v.apply(VPUNPCKHQDQ, low23, low01),
		v.apply(VPUNPCKLQDQ, high23, high01),
		v.apply(VPUNPCKHQDQ, high23, high01),
	}
}
