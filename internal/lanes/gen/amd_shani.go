package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// shaLane is one message's registers, in the order of words that the SHA instructions want.
type shaLane struct {
	abef, cdgh VecVirtual
	words      [4]VecVirtual // the last 16 of the message schedule
	message    Mem
	saved      Mem
}

// interleavedSHA256 writes a kernel that alternates between messages, so that one runs while the other
// waits for a result. It needs no AVX, which the Atom and Celeron processors with SHA instructions lack.
func interleavedSHA256(name string) {
	s := initialState
	start := table("initialABEFCDGH", s[5], s[4], s[1], s[0], s[7], s[6], s[3], s[2])
	reverse := table("reverseBytes", 0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203)
	job, from, end := shaArguments(name)

	saved := Mem{Base: GP64()}
	LEAQ(job.Offset(stateField), saved.Base)
	turns := GP32()
	MOVL(U32(shaLanes/shaInterleave), turns)

	Label("lanes")
	var lanes [shaInterleave]shaLane
	for i := range lanes {
		lanes[i] = shaLane{abef: XMM(), cdgh: XMM(), saved: saved.Offset(32 * i)}
		lanes[i].message = follow(job.Offset(messagesField), i)
		lanes[i].start(start, from)
	}
	offset := GP64()
	MOVQ(from, offset)

	Label("block")
	for i := range lanes {
		lanes[i].readBlock(offset)
	}
	for quad := range 16 {
		Commentf("Rounds %d to %d.", 4*quad, 4*quad+3)
		for i := range lanes {
			lanes[i].fourRounds(quad)
		}
	}
	for i := range lanes {
		lanes[i].finishBlock()
	}
	ADDQ(U8(blockSize), offset)
	CMPQ(offset, end)
	JB(LabelRef("block"))

	for i := range lanes {
		lanes[i].writeDigest(follow(job.Offset(digestsField), i), reverse)
	}
	ADDQ(U8(shaInterleave*pointerSize), job.Base)
	ADDQ(U8(shaInterleave*32), saved.Base)
	DECL(turns)
	JNZ(LabelRef("lanes"))
	RET()
}

func copyOf(from Op) VecVirtual {
	result := XMM()
	MOVOU(from, result)
	return result
}

// start loads the initial state if from is 0, and otherwise the saved one.
func (l *shaLane) start(initial Mem, from Register) {
	source := Mem{Base: GP64()}
	other := GP64()
	LEAQ(initial, source.Base)
	LEAQ(l.saved, other)
	TESTQ(from, from)
	CMOVQNE(other, source.Base)
	MOVOU(source, l.abef)
	MOVOU(source.Offset(16), l.cdgh)
	l.save()
}

func (l *shaLane) save() {
	MOVOU(l.abef, l.saved)
	MOVOU(l.cdgh, l.saved.Offset(16))
}

func (l *shaLane) readBlock(offset Register) {
	swap := copyOf(swapWordsTable)
	for i := range l.words {
		l.words[i] = copyOf(l.message.Idx(offset, 1).Offset(16 * i))
		PSHUFB(swap, l.words[i])
	}
}

func (l *shaLane) fourRounds(quad int) {
	ago := func(quads int) VecVirtual { return l.words[(quad-quads)&3] }
	words := ago(4)
	if quad >= 4 {
		SHA256MSG1(ago(3), words)
		sevenBack := copyOf(ago(1))
		PALIGNR(U8(4), ago(2), sevenBack)
		PADDD(sevenBack, words)
		SHA256MSG2(ago(1), words)
	}
	MOVOU(roundTable.Offset(16*quad), X0)
	PADDD(words, X0)
	SHA256RNDS2(X0, l.abef, l.cdgh)
	PSHUFD(U8(0x0e), X0, X0) // the upper two words
	SHA256RNDS2(X0, l.cdgh, l.abef)
}

func (l *shaLane) finishBlock() {
	PADDD(copyOf(l.saved), l.abef)
	PADDD(copyOf(l.saved.Offset(16)), l.cdgh)
	l.save()
}

func (l *shaLane) writeDigest(digest, reverseTable Mem) {
	reverse := copyOf(reverseTable)
	for half, unpack := range []func(from, into Op){PUNPCKHQDQ, PUNPCKLQDQ} {
		words := copyOf(l.cdgh)
		unpack(l.abef, words)
		PSHUFB(reverse, words)
		MOVOU(words, digest.Offset(16*half))
	}
}
