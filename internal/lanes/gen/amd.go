package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The tables that the amd64 kernels share.
var initialTable, roundTable, swapWordsTable Mem

func generateAMD64() {
	initialTable = table("initialState", initialState...)
	roundTable = table("roundConstants", roundConstants...)
	swapWordsTable = table("swapWords", 0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f)

	vectorSHA256("sha256AVX512", avx512)
	vectorSHA256("sha256AVX2", avx2)
	interleavedSHA256("sha256SHANI")
	vectorSipHash("sipHashAVX512", avx512)
	vectorSipHash("sipHashAVX2", avx2)
	cpuid()
}

func table(name string, words ...uint32) Mem {
	start := GLOBL(name, RODATA|NOPTR)
	for i, word := range words {
		DATA(4*i, U32(word))
	}
	return start
}

// shaArguments starts a SHA-256 kernel.
func shaArguments(name string) (job Mem, from, to Register) {
	TEXT(name, 0, "func(j *byte, from, to int)")
	job = Mem{Base: Load(Param("j"), GP64())}
	from = Load(Param("from"), GP64())
	to = Load(Param("to"), GP64())
	return job, from, to
}

// follow loads a lane's pointer from an array of them.
func follow(pointers Mem, lane int) Mem {
	pointer := GP64()
	MOVQ(pointers.Offset(lane*pointerSize), pointer)
	return Mem{Base: pointer}
}

func cpuid() {
	TEXT("cpuid", NOSPLIT, "func(leaf uint32) (eax, ebx uint32)")
	Load(Param("leaf"), EAX)
	XORL(ECX, ECX)
	CPUID()
	Store(EAX, Return("eax"))
	Store(EBX, Return("ebx"))
	RET()
}
