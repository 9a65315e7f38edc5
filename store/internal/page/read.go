package page

import (
	"encoding/binary"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// Page reads a page in place.
type Page struct {
	layout             *Layout
	count              uint // of IDs
	highBits           uint
	floor              uint64
	base               chain.TxNum
	lowBits, firstBits uint

	highs, rests, marks, bodies bitString
}

// Parse finds a page's sections. data must not change while p is in use.
func (p *Page) Parse(layout *Layout, data []byte) error {
	const fixed = 8 + NumSize + 2
	count, n := binary.Uvarint(data)
	highBits, m := binary.Uvarint(data[max(n, 0):])
	if n <= 0 || m <= 0 || len(data) < n+m+fixed || count == 0 || count > highBits || highBits > 8*uint64(len(data)) {
		return ErrMalformed
	}
	data = data[n+m:]
	*p = Page{
		layout:    layout,
		count:     uint(count),
		highBits:  uint(highBits),
		floor:     binary.BigEndian.Uint64(data),
		base:      Num(data[8:]),
		lowBits:   uint(data[fixed-2]),
		firstBits: uint(data[fixed-1]),
	}
	data = data[fixed:]

	restsAt := wholeBytes(p.highBits)
	marksAt := restsAt + wholeBytes(p.count*p.restBits())
	bodiesAt := marksAt + wholeBytes((p.count-1)/listsPerMark*markBits)
	if p.lowBits >= 64 || p.firstBits > numBits || bodiesAt >= len(data) {
		return ErrMalformed
	}
	// Each section runs on to the page's end, which spares its readers the slow way of reading last bytes.
	p.highs = data
	p.rests = data[restsAt:]
	p.marks = data[marksAt:]
	p.bodies = data[bodiesAt:]
	return nil
}

func wholeBytes(bits uint) int { return int(bits+7) / 8 }

func (p *Page) restBits() uint { return p.lowBits + p.layout.tailBits }

// Floor is the leading word of the previous page's last ID, or 0 on a first page.
// An ID is on this page or on none if its leading word is between Floor and that of the page's key.
func (p *Page) Floor() uint64 { return p.layout.join(p.floor, 0).Hi }

// Find appends to dst the part of id's list that the page holds.
func (p *Page) Find(dst []Entry, id shortid.Words) ([]Entry, error) {
	i, found := p.indexOf(id)
	if !found {
		return dst, nil
	}
	var at uint
	if i >= listsPerMark {
		at = uint(p.marks.field((i/listsPerMark-1)*markBits, markBits))
	}
	for range i % listsPerMark {
		at = p.skipList(at)
	}
	dst, at = p.readList(dst, at)
	return dst, p.checkEnd(at)
}

func (p *Page) indexOf(id shortid.Words) (i uint, found bool) {
	head := p.layout.head(id) - p.floor
	high := head >> p.lowBits
	if p.layout.head(id) < p.floor || high > uint64(p.highBits-p.count) {
		return 0, false
	}
	// The IDs with these high bits are the ones that follow as many zeros.
	for at := p.highs.afterZeros(high); at < p.highBits && p.highs.peek(at)&1 == 1; at++ {
		i = at - uint(high)
		if i < p.count && p.idAt(i, high) == id {
			return i, true
		}
	}
	return 0, false
}

func (p *Page) idAt(i uint, high uint64) shortid.Words {
	at := i * p.restBits()
	head := p.floor + (high<<p.lowBits | p.rests.field(at, p.lowBits))
	return p.layout.join(head, p.rests.field(at+p.lowBits, p.layout.tailBits))
}

// gapWidth is how many bits follow the flags and the class at the start of word.
func gapWidth(word uint64) uint {
	if class := uint(word>>2) & wideClass; class < wideClass {
		return class
	}
	return numBits
}

func (p *Page) skipList(at uint) uint {
	count, at := p.bodies.gamma(at)
	at += p.firstBits + p.layout.flagBits
	for ; count > 1; count-- {
		at += 2 + classBits + gapWidth(p.bodies.peek(at))
	}
	return at
}

func (p *Page) readList(dst []Entry, at uint) ([]Entry, uint) {
	flagBits := p.layout.flagBits
	count, at := p.bodies.gamma(at)
	first := p.bodies.field(at, p.firstBits+flagBits)
	at += p.firstBits + flagBits
	num := p.base + chain.TxNum(first>>flagBits)
	dst = append(dst, NewEntry(num, uint8(first&mask(flagBits))))
	for ; count > 1 && at <= p.bodies.size(); count-- {
		word := p.bodies.peek(at)
		width := gapWidth(word)
		top := uint64(1) << width & mask(numBits) // a wide gap has no bit that goes without saying
		num += chain.TxNum(top | word>>(2+classBits)&mask(width))
		dst = append(dst, NewEntry(num, uint8(word&3)))
		at += 2 + classBits + width
	}
	return dst, at
}

func (p *Page) checkEnd(at uint) error {
	if at > p.bodies.size() {
		return ErrMalformed
	}
	return nil
}

// EachID visits the page's IDs in order.
func (p *Page) EachID(visit func(shortid.Words)) error {
	var i uint
	for at := uint(0); at < p.highBits && i < p.count; at++ {
		if p.highs[at/8]>>(at%8)&1 == 1 {
			visit(p.idAt(i, uint64(at-i)))
			i++
		}
	}
	if i < p.count {
		return ErrMalformed
	}
	return nil
}

// Decode appends every list of the page to lists.
func (p *Page) Decode(lists *Lists) error {
	var at uint
	err := p.EachID(func(id shortid.Words) {
		lists.Begin(id)
		lists.Entries, at = p.readList(lists.Entries, at)
	})
	if err != nil {
		return err
	}
	return p.checkEnd(at)
}
