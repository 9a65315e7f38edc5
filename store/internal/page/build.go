package page

import (
	"encoding/binary"
	"math/bits"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// targetBits puts four pages in a 16 KiB table block, and keeps RocksDB's cost for each row under 1%.
const targetBits = 8 * 4000

// maxIDs keeps a page's lists within the reach of its marks, however wrong the guess at its size.
const maxIDs = 1024

// Builder turns entries, in order of ID and then number, into pages.
type Builder struct {
	layout *Layout
	emit   func(key, page []byte) error

	lists   Lists
	size    uint // about how many bits they will take
	lastID  shortid.Words
	lastNum chain.TxNum
	floor   uint64 // the head of the last page's last ID
	lowBits uint   // of the last page

	highs, rests, marks, bodies bitWriter
	key, page                   []byte
}

// NewBuilder passes each page to emit, whose arguments are valid only during the call.
func NewBuilder(layout *Layout, emit func(key, page []byte) error) *Builder {
	return &Builder{layout: layout, emit: emit, lowBits: layout.headBits / 2}
}

// Add appends an entry.
func (b *Builder) Add(id shortid.Words, e Entry) error {
	if b.size >= targetBits || len(b.lists.IDs) == maxIDs {
		if err := b.Flush(); err != nil {
			return err
		}
	}
	if b.size > 0 && id == b.lastID {
		b.size += classBits + 2 + uint(bits.Len64(uint64(e.Num()-b.lastNum))) - 1
	} else {
		const highAndCount = 5
		b.lists.Begin(id)
		b.size += highAndCount + b.lowBits + b.layout.tailBits + b.layout.flagBits + uint(bits.Len64(uint64(e.Num())))
	}
	b.lists.Entries = append(b.lists.Entries, e)
	b.lastID = id
	b.lastNum = e.Num()
	return nil
}

// Flush ends the current page, if there is one.
func (b *Builder) Flush() error {
	if b.size == 0 {
		return nil
	}
	b.writeIDs()
	base, firstBits := b.writeLists()

	p := binary.AppendUvarint(b.page[:0], uint64(len(b.lists.IDs)))
	p = binary.AppendUvarint(p, uint64(b.highs.position()))
	p = binary.BigEndian.AppendUint64(p, b.floor)
	p = AppendNum(p, base)
	p = append(p, byte(b.lowBits), byte(firstBits))
	for _, section := range []*bitWriter{&b.highs, &b.rests, &b.marks, &b.bodies} {
		p = section.appendTo(p)
		section.reset()
	}
	b.page = p
	b.key = b.layout.AppendID(b.key[:0], b.lastID)
	b.key = AppendNum(b.key, b.lastNum)

	b.floor = b.layout.head(b.lastID)
	b.size = 0
	b.lists.Reset()
	return b.emit(b.key, b.page)
}

// writeIDs codes the heads as Elias and Fano did: their high bits as steps in unary, and their low bits in full.
func (b *Builder) writeIDs() {
	l := b.layout
	meanStep := (l.head(b.lastID) - b.floor) / uint64(len(b.lists.IDs))
	b.lowBits = uint(bits.Len64(meanStep|1)) - 1
	var lastHigh uint64
	for _, id := range b.lists.IDs {
		head := l.head(id) - b.floor
		b.highs.writeUnary(head>>b.lowBits - lastHigh)
		lastHigh = head >> b.lowBits
		b.rests.write(head&mask(b.lowBits), b.lowBits)
		b.rests.write(l.tail(id), l.tailBits)
	}
}

// writeLists gives each list's first number in firstBits bits, counted from base.
func (b *Builder) writeLists() (base chain.TxNum, firstBits uint) {
	base = b.lastNum
	var top chain.TxNum
	for _, start := range b.lists.starts {
		base = min(base, b.lists.Entries[start].Num())
		top = max(top, b.lists.Entries[start].Num())
	}
	firstBits = uint(bits.Len64(uint64(top - base)))

	flagBits := b.layout.flagBits
	for i := range b.lists.IDs {
		if i > 0 && i%listsPerMark == 0 {
			b.marks.write(uint64(b.bodies.position()), markBits)
		}
		list := b.lists.At(i)
		b.bodies.writeGamma(uint64(len(list)))
		b.bodies.write(uint64(list[0].Num()-base)<<flagBits|uint64(list[0].Flags()), firstBits+flagBits)
		for j := 1; j < len(list); j++ {
			b.writeGap(uint64(list[j].Num()-list[j-1].Num()), list[j].Flags())
		}
	}
	return base, firstBits
}

func (b *Builder) writeGap(gap uint64, flags uint8) {
	class := uint(bits.Len64(gap)) - 1
	width := class
	if class >= wideClass {
		class = wideClass
		width = numBits
	}
	b.bodies.write((gap&mask(width))<<(classBits+2)|uint64(class)<<2|uint64(flags), width+classBits+2)
}
