package page

import (
	"encoding/binary"
	"math/bits"
)

// A bit string fills each byte from its low bit up.

// maxField is the most bits that one 8-byte load gives from any position.
const maxField = 56

func mask(width uint) uint64 { return 1<<width - 1 }

// bitWriter appends to a bit string.
type bitWriter struct {
	full    []byte
	pending uint64
	used    uint // bits of pending, under 64
}

func (w *bitWriter) reset() {
	w.full = w.full[:0]
	w.pending = 0
	w.used = 0
}

func (w *bitWriter) position() uint { return 8*uint(len(w.full)) + w.used }

// write takes a value that fits width, which is at most 64.
func (w *bitWriter) write(value uint64, width uint) {
	w.pending |= value << w.used
	w.used += width
	if w.used >= 64 {
		w.full = binary.LittleEndian.AppendUint64(w.full, w.pending)
		w.used -= 64
		w.pending = value >> (width - w.used)
	}
}

// writeUnary writes n zeros and a one.
func (w *bitWriter) writeUnary(n uint64) {
	for ; n > maxField; n -= maxField {
		w.write(0, maxField)
	}
	w.write(1<<n, uint(n)+1)
}

// writeGamma writes a positive number in Elias's gamma code: how many bits follow its top one, and then those.
func (w *bitWriter) writeGamma(n uint64) {
	width := uint(bits.Len64(n)) - 1
	w.write((n&mask(width))<<(width+1)|1<<width, 2*width+1)
}

// appendTo appends the string, padded with zeros to whole bytes.
func (w *bitWriter) appendTo(dst []byte) []byte {
	dst = append(dst, w.full...)
	end := len(dst) + int(w.used+7)/8
	return binary.LittleEndian.AppendUint64(dst, w.pending)[:end]
}

// bitString reads as zeros past its end, so readers check their position once, when they are done.
type bitString []byte

func (b bitString) size() uint { return 8 * uint(len(b)) }

// peek returns at least maxField bits from a position on.
func (b bitString) peek(at uint) uint64 {
	i := at / 8
	if i+8 > uint(len(b)) {
		return b.peekAtEnd(at)
	}
	return binary.LittleEndian.Uint64(b[i:]) >> (at % 8)
}

func (b bitString) peekAtEnd(at uint) uint64 {
	var padded [8]byte
	copy(padded[:], b[min(at/8, uint(len(b))):])
	return binary.LittleEndian.Uint64(padded[:]) >> (at % 8)
}

// field reads a number of up to 64 bits.
func (b bitString) field(at, width uint) uint64 {
	if width <= maxField {
		return b.peek(at) & mask(width)
	}
	return b.peek(at)&mask(32) | (b.peek(at+32)&mask(width-32))<<32
}

// gamma reads what writeGamma wrote, and returns the position after it.
func (b bitString) gamma(at uint) (n uint64, next uint) {
	word := b.peek(at)
	width := uint(bits.TrailingZeros64(word | 1<<16)) // no count has more bits
	return 1<<width | word>>(width+1)&mask(width), at + 2*width + 1
}

// afterZeros is the position that follows the string's first n zeros.
func (b bitString) afterZeros(n uint64) uint {
	var at uint
	for n > 0 {
		zeros := ^b.peek(at) & mask(maxField)
		if count := uint64(bits.OnesCount64(zeros)); count < n {
			n -= count
			at += maxField
			continue
		}
		for ; n > 1; n-- {
			zeros &= zeros - 1
		}
		return at + uint(bits.TrailingZeros64(zeros)) + 1
	}
	return at
}
