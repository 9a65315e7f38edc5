// Package page packs a sorted sequence of (ID, transaction number) entries into
// pages. Short lists share a page and a long one runs over many. A page's key
// is its last entry, so one forward seek finds any list, or any height in it.
//
// docs/storage.md has the bytes.
package page

import (
	"encoding/binary"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// NumSize is the length of a transaction number in a key.
const NumSize = 5

// ErrMalformed marks bytes that this package did not write.
var ErrMalformed = errors.New("a malformed page or entry list")

// Entry is a transaction number above two flag bits.
type Entry uint64

// NewEntry joins a number and its flags.
func NewEntry(num chain.TxNum, flags uint8) Entry { return Entry(num)<<2 | Entry(flags) }

// Num is the transaction number.
func (e Entry) Num() chain.TxNum { return chain.TxNum(e >> 2) }

// Flags are the two low bits.
func (e Entry) Flags() uint8 { return uint8(e & 3) }

// AppendNum appends a number big-endian, so that keys sort in chain order.
func AppendNum(dst []byte, num chain.TxNum) []byte {
	dst = append(dst, byte(num>>32))
	return binary.BigEndian.AppendUint32(dst, uint32(num))
}

// Num reads what AppendNum wrote.
func Num(b []byte) chain.TxNum {
	return chain.TxNum(b[0])<<32 | chain.TxNum(binary.BigEndian.Uint32(b[1:]))
}

// List is entries in rising order, each a varint of its distance from the one before.
type List []byte

// Append adds e, given the previous number in the list, or its base if it is empty.
func (l List) Append(prev chain.TxNum, e Entry) List {
	return binary.AppendUvarint(l, uint64(e-NewEntry(prev, 0)))
}

// Decode appends to dst the entries of a list that starts from base.
func (l List) Decode(dst []Entry, base chain.TxNum) ([]Entry, error) {
	for len(l) > 0 {
		delta, n := binary.Uvarint(l)
		if n <= 0 {
			return dst, ErrMalformed
		}
		e := NewEntry(base, 0) + Entry(delta)
		dst = append(dst, e)
		base = e.Num()
		l = l[n:]
	}
	return dst, nil
}

// Lists are the entries of several IDs, unpacked, in order of ID.
type Lists struct {
	IDs     []shortid.Words
	Entries []Entry
	starts  []int // of each ID's entries
}

// Reset empties l and keeps its memory.
func (l *Lists) Reset() {
	l.IDs = l.IDs[:0]
	l.Entries = l.Entries[:0]
	l.starts = l.starts[:0]
}

// Begin starts a list, which holds whatever is then appended to Entries.
func (l *Lists) Begin(id shortid.Words) {
	l.IDs = append(l.IDs, id)
	l.starts = append(l.starts, len(l.Entries))
}

// At is the list of IDs[i].
func (l *Lists) At(i int) []Entry {
	if i+1 < len(l.starts) {
		return l.Entries[l.starts[i]:l.starts[i+1]]
	}
	return l.Entries[l.starts[i]:]
}
