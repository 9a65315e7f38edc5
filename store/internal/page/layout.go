package page

import (
	"electrod/internal/shortid"
)

// Layout is the shape of the IDs and entries in a page. An ID's first 64 bits,
// or all if it has fewer, are its head, and the rest are its tail.
type Layout struct {
	headBits, tailBits uint
	flagBits           uint
}

// The layouts.
var (
	Scripts = &Layout{headBits: 64, tailBits: 8*shortid.Size - 64, flagBits: 2}
	Txids   = &Layout{headBits: 8 * shortid.TxPrefixSize}
)

// IDSize is an ID's length in bytes.
func (l *Layout) IDSize() int { return int(l.headBits+l.tailBits) / 8 }

// AppendID appends an ID's bytes.
func (l *Layout) AppendID(dst []byte, id shortid.Words) []byte {
	var padded [shortid.Size]byte
	id.Put(&padded)
	return append(dst, padded[:l.IDSize()]...)
}

// ID reads what AppendID wrote.
func (l *Layout) ID(b []byte) shortid.Words {
	var padded [shortid.Size]byte
	copy(padded[:], b[:l.IDSize()])
	return shortid.ToWords(padded)
}

func (l *Layout) head(id shortid.Words) uint64 { return id.Hi >> (64 - l.headBits) }
func (l *Layout) tail(id shortid.Words) uint64 { return id.Lo >> (64 - l.tailBits) }

func (l *Layout) join(head, tail uint64) shortid.Words {
	return shortid.Words{Hi: head << (64 - l.headBits), Lo: tail << (64 - l.tailBits)}
}

const (
	// Every so many lists, a mark says where one starts. Finding a list skips those since the last mark.
	listsPerMark = 16
	markBits     = 17

	// A gap between two numbers is its class, which is how many bits follow its top one, and then those bits.
	classBits = 5
	// wideClass is for gaps too wide for the others. All their numBits bits follow.
	wideClass = 1<<classBits - 1
	numBits   = 8 * NumSize
)
