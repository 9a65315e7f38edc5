package page

import (
	"bytes"
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"electrod/internal/chain"
)

// The example in docs/storage.md.
func TestPageBytes(t *testing.T) {
	var got string
	b := Builder{Emit: func(key, page []byte) error {
		got += hex.EncodeToString(key) + " " + hex.EncodeToString(page)
		return nil
	}}
	for _, e := range []struct {
		id    string
		entry Entry
	}{{"\xaa\xbb\x01\x02\x03", NewEntry(9, 1)}, {"\xaa\xbb\x01\x02\x03", NewEntry(171, 3)}, {"\xaa\xbb\x07\x08\x09", NewEntry(2, 1)}} {
		_ = b.Add([]byte(e.id), e.entry)
	}
	_ = b.Flush()
	if want := "aabb0708090000000002 " + "03aabb010203258b05" + "2107080909"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestListsComeBackWhole(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		width := []int{5, 11}[seed%2]
		randomID := func() string { // few values to a byte, so that prefixes of every length are shared
			id := make([]byte, width)
			for i := range id {
				id[i] = byte(r.IntN(3) * 127)
			}
			return string(id)
		}
		lists := map[string][]Entry{}
		for range r.IntN(600) {
			var list []Entry
			for num, n := chain.TxNum(0), 1+r.IntN(1<<r.IntN(12)); n > 0; n-- {
				num += chain.TxNum(1 + r.IntN(1<<r.IntN(26)))
				list = append(list, NewEntry(num, uint8(r.IntN(4))))
			}
			lists[randomID()] = list
		}

		var keys, pages [][]byte
		b := Builder{Emit: func(key, page []byte) error {
			keys, pages = append(keys, bytes.Clone(key)), append(pages, bytes.Clone(page))
			return nil
		}}
		ids := slices.Sorted(maps.Keys(lists))
		for _, id := range ids {
			for _, e := range lists[id] {
				_ = b.Add([]byte(id), e)
			}
		}
		_ = b.Flush()

		all := map[string][]Entry{}
		for _, page := range pages {
			if err := Each(page, width, func(id []byte, e Entry) error {
				all[string(id)] = append(all[string(id)], e)
				return nil
			}); err != nil || len(page) > targetSize+32 {
				t.Fatalf("seed %d: a page of %d bytes: %v", seed, len(page), err)
			}
		}
		if !maps.EqualFunc(all, lists, slices.Equal) || !slices.IsSortedFunc(keys, bytes.Compare) {
			t.Fatalf("seed %d: the pages do not hold the lists in order", seed)
		}
		for range 200 {
			ids = append(ids, randomID())
		}
		for _, id := range ids {
			var got []Entry
			first, _ := slices.BinarySearchFunc(keys, []byte(id), bytes.Compare)
			for i := first; i < len(pages) && (i == first || string(keys[i-1][:width]) == id); i++ {
				list, _ := Find(pages[i], []byte(id))
				_ = list.Each(0, func(e Entry) error {
					got = append(got, e)
					return nil
				})
			}
			if !slices.Equal(got, lists[id]) {
				t.Fatalf("seed %d: found %d entries for %x, want %d", seed, len(got), id, len(lists[id]))
			}
		}
	}
}

func TestAPageCutShortIsAnError(t *testing.T) {
	page, _ := hex.DecodeString("03aabb010203258b05")
	for length := 1; length < len(page); length++ {
		if _, err := Find(page[:length], []byte("\xaa\xbb\x01\x02\x03")); err == nil {
			t.Errorf("%d bytes were accepted", length)
		}
	}
}
