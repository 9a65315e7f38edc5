// Package page packs a sorted sequence of (ID, transaction number) entries into
// pages. Short lists share a page and a long one runs over many. A page's key
// is its last entry, so one forward seek finds any list, or any height in it.
package page

import (
	"bytes"
	"encoding/binary"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// targetSize keeps RocksDB's cost per row near 1% and a scan under a microsecond.
const targetSize = 2000

// NumSize is the length of a transaction number in a key.
const NumSize = 5

// ErrMalformed marks bytes that no Builder wrote.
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
	return binary.BigEndian.AppendUint32(append(dst, byte(num>>32)), uint32(num))
}

// Num reads what AppendNum wrote.
func Num(b []byte) chain.TxNum {
	return chain.TxNum(b[0])<<32 | chain.TxNum(binary.BigEndian.Uint32(b[1:]))
}

// List is delta-coded entries in rising order.
type List []byte

// Append adds e, given the previous number in the list, or its base if it is empty.
func (l List) Append(prev chain.TxNum, e Entry) List {
	return binary.AppendUvarint(l, uint64(e-NewEntry(prev, 0)))
}

// Each visits the entries of a list that starts from base.
func (l List) Each(base chain.TxNum, visit func(Entry) error) error {
	for len(l) > 0 {
		delta, n := binary.Uvarint(l)
		if n <= 0 {
			return ErrMalformed
		}
		e := NewEntry(base, 0) + Entry(delta)
		if err := visit(e); err != nil {
			return err
		}
		l, base = l[n:], e.Num()
	}
	return nil
}

// Builder turns entries, in order of ID and then number, into pages.
type Builder struct {
	// Emit takes each page. Its arguments are valid only during the call.
	Emit func(key, page []byte) error

	page, key []byte
	written   []byte // the ID of the last group in page
	id        []byte // the ID of list
	list      List
	last      chain.TxNum
}

// Add appends an entry. All IDs must have one length, at most shortid.Size.
func (b *Builder) Add(id []byte, e Entry) error {
	if len(b.page)+len(b.list) >= targetSize {
		if err := b.Flush(); err != nil {
			return err
		}
	}
	if len(b.list) == 0 || !bytes.Equal(id, b.id) {
		b.endGroup()
		b.id, b.last = append(b.id[:0], id...), 0
	}
	b.list, b.last = b.list.Append(b.last, e), e.Num()
	return nil
}

func (b *Builder) endGroup() {
	if len(b.list) == 0 {
		return
	}
	shared := commonPrefix(b.written, b.id)
	if len(b.list) < 16 {
		b.page = append(b.page, byte(shared<<4|len(b.list)))
	} else {
		b.page = binary.AppendUvarint(append(b.page, byte(shared<<4)), uint64(len(b.list)))
	}
	b.page = append(append(b.page, b.id[shared:]...), b.list...)
	b.written, b.list = append(b.written[:0], b.id...), b.list[:0]
}

// Flush ends the current page, if there is one.
func (b *Builder) Flush() error {
	b.endGroup()
	if len(b.page) == 0 {
		return nil
	}
	b.key = AppendNum(append(b.key[:0], b.id...), b.last)
	err := b.Emit(b.key, b.page)
	b.page, b.written = b.page[:0], b.written[:0]
	return err
}

func commonPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// bounds locates the group that starts at page[at]: its ID shares a prefix with
// the previous group's and ends with page[suffix:list]; its entries are page[list:end].
func bounds(page []byte, at, width int) (shared, suffix, list, end int, ok bool) {
	shared, size := int(page[at]>>4), int(page[at]&15)
	suffix = at + 1
	if size == 0 {
		long, n := binary.Uvarint(page[suffix:])
		if n <= 0 || long > uint64(len(page)) {
			return 0, 0, 0, 0, false
		}
		size, suffix = int(long), suffix+n
	}
	list = suffix + width - shared
	return shared, suffix, list, list + size, shared < width && list+size <= len(page)
}

// Find returns the part of id's list that the page holds, with base 0.
func Find(page, id []byte) (List, error) {
	// The previous group's ID is below id and agrees with it in matched bytes. A
	// group that shares more with that one is below id too; fewer, and it is above.
	for at, matched := 0, 0; at < len(page); {
		shared, suffix, list, end, ok := bounds(page, at, len(id))
		switch {
		case !ok:
			return nil, ErrMalformed
		case shared < matched:
			return nil, nil
		case shared == matched:
			n := commonPrefix(page[suffix:list], id[matched:])
			if matched += n; matched == len(id) {
				return page[list:end], nil
			}
			if page[suffix+n] > id[matched] {
				return nil, nil
			}
		}
		at = end
	}
	return nil, nil
}

// Each visits every entry of a page whose IDs are width bytes long. The ID is
// valid only during the call.
func Each(page []byte, width int, visit func(id []byte, e Entry) error) error {
	id := make([]byte, width, shortid.Size)
	for at := 0; at < len(page); {
		shared, suffix, list, end, ok := bounds(page, at, width)
		if !ok {
			return ErrMalformed
		}
		copy(id[shared:], page[suffix:list])
		if err := List(page[list:end]).Each(0, func(e Entry) error { return visit(id, e) }); err != nil {
			return err
		}
		at = end
	}
	return nil
}

// FullWithOneID reports whether a page is from the middle of a long list, and so gains nothing from being rebuilt.
func FullWithOneID(page []byte, width int) bool {
	if len(page) < targetSize {
		return false
	}
	_, _, _, end, ok := bounds(page, 0, width)
	return ok && end == len(page)
}
