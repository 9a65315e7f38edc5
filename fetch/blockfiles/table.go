package blockfiles

import (
	"cmp"
	"encoding/binary"
	"iter"

	"electrod/internal/chain"
)

// key is the start of a block's hash, away from the zeros of its proof of work. Two blocks of mainnet share one with
// odds of 1 in 500, and one of them is then asked of the node.
type key [6]byte

func keyOf(hash chain.BlockHash) key { return key(hash[:]) }

// entry is one copy of a block. No block starts at offset 0, so the zero value stands for a free slot.
type entry struct {
	key    key
	file   fileNumber
	offset uint32
}

func (e entry) position() position { return position{e.file, e.offset} }

// table is a hash table with linear probing that can hold a key more than once. It takes 14 to 19 bytes for a block,
// about half of what a Go map would.
type table struct {
	slots []entry
	used  int
}

func (t *table) home(k key) int {
	return int(uint64(binary.LittleEndian.Uint32(k[:])) * uint64(len(t.slots)) >> 32)
}

func (t *table) next(i int) int {
	if i+1 == len(t.slots) {
		return 0
	}
	return i + 1
}

// reserve makes room for so many entries in all.
func (t *table) reserve(entries int) {
	if entries*100 < len(t.slots)*85 {
		return
	}
	old := *t
	*t = table{slots: make([]entry, 64+entries*100/64)}
	for e := range old.all() {
		t.add(e)
	}
}

func (t *table) add(e entry) {
	t.reserve(t.used + 1)
	i := t.home(e.key)
	for t.slots[i].offset != 0 {
		if t.slots[i] == e {
			return
		}
		i = t.next(i)
	}
	t.slots[i] = e
	t.used++
}

// latestSlot finds the copy that is furthest on in the files, or gives -1. A node writes a block again when it has
// lost the first copy.
func (t *table) latestSlot(k key) int {
	latest := -1
	if t.used == 0 {
		return latest
	}
	for i := t.home(k); t.slots[i].offset != 0; i = t.next(i) {
		if t.slots[i].key == k && (latest < 0 || t.slots[i].isAfter(t.slots[latest])) {
			latest = i
		}
	}
	return latest
}

func (e entry) isAfter(other entry) bool {
	return cmp.Or(cmp.Compare(e.file, other.file), cmp.Compare(e.offset, other.offset)) > 0
}

func (t *table) latest(k key) (position, bool) {
	i := t.latestSlot(k)
	if i < 0 {
		return position{}, false
	}
	return t.slots[i].position(), true
}

func (t *table) removeLatest(k key) (position, bool) {
	i := t.latestSlot(k)
	if i < 0 {
		return position{}, false
	}
	at := t.slots[i].position()
	t.removeSlot(i)
	return at, true
}

// removeSlot moves later entries back into the hole, so that no search ends early.
func (t *table) removeSlot(hole int) {
	size := len(t.slots)
	distance := func(from, to int) int { return (to - from + size) % size }
	for i := t.next(hole); t.slots[i].offset != 0; i = t.next(i) {
		if distance(t.home(t.slots[i].key), i) >= distance(hole, i) {
			t.slots[hole] = t.slots[i]
			hole = i
		}
	}
	t.slots[hole] = entry{}
	t.used--
}

// removeFiles goes through the whole table.
func (t *table) removeFiles(numbers []fileNumber) {
	if len(numbers) == 0 {
		return
	}
	var unwanted [1 << 16]bool
	for _, number := range numbers {
		unwanted[number] = true
	}
	for i := range t.slots {
		for t.slots[i].offset != 0 && unwanted[t.slots[i].file] {
			t.removeSlot(i)
		}
	}
}

func (t *table) all() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, e := range t.slots {
			if e.offset != 0 && !yield(e) {
				return
			}
		}
	}
}
