package page

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

var (
	exampleA = shortid.Words{Hi: 0x0000000005 << 24}
	exampleB = shortid.Words{Hi: 0x000000000b << 24}
)

// examplePage is the one in docs/storage.md, worked out from its description.
var examplePage = strings.Join([]string{
	"02", "04", "0000000000000000", "0000000002", "02", "03", // the header
	"0a",     // the high bits, 1 and 2, as steps: 01 01
	"0d",     // the low bits, 1 and 3
	"3a4714", // 010, 7 in three bits, flags 00, class 7, 162 less 128 in seven bits; 1, 0 in three bits
}, "")

func unhex(t *testing.T, text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type pages struct{ keys, values [][]byte }

func build(t testing.TB, layout *Layout, lists map[shortid.Words][]Entry) (built pages) {
	b := NewBuilder(layout, func(key, page []byte) error {
		built.keys = append(built.keys, bytes.Clone(key))
		built.values = append(built.values, bytes.Clone(page))
		return nil
	})
	for _, id := range slices.SortedFunc(maps.Keys(lists), compareIDs) {
		for _, e := range lists[id] {
			if err := b.Add(id, e); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := b.Flush(); err != nil {
		t.Fatal(err)
	}
	return built
}

func compareIDs(a, b shortid.Words) int {
	return cmp.Or(cmp.Compare(a.Hi, b.Hi), cmp.Compare(a.Lo, b.Lo))
}

func TestPageBytes(t *testing.T) {
	built := build(t, Txids, map[shortid.Words][]Entry{
		exampleA: {NewEntry(9, 0), NewEntry(171, 0)},
		exampleB: {NewEntry(2, 0)},
	})
	if got := hex.EncodeToString(built.keys[0]); got != "000000000b0000000002" {
		t.Errorf("the key is %s", got)
	}
	if got := hex.EncodeToString(built.values[0]); got != examplePage {
		t.Errorf("got %s, want %s", got, examplePage)
	}
}

// randomID is evenly spread for some seeds. For others it takes few values to a byte, so that IDs crowd together.
func randomID(r *rand.Rand, layout *Layout, crowded bool) shortid.Words {
	id := make([]byte, layout.IDSize())
	for i := range id {
		id[i] = byte(r.Uint32())
		if crowded {
			id[i] = []byte{0, 127, 255}[r.IntN(3)]
		}
	}
	return layout.ID(id)
}

func randomList(r *rand.Rand, layout *Layout) (list []Entry) {
	var num chain.TxNum
	for range 1 + r.IntN(1<<r.IntN(13)) {
		num += chain.TxNum(1 + r.IntN(1<<r.IntN(22)))
		if num < 1<<37 && r.IntN(20) == 0 {
			num += chain.TxNum(r.IntN(1 << (30 + r.IntN(8))))
		}
		list = append(list, NewEntry(num, uint8(r.IntN(1<<layout.flagBits))))
	}
	return list
}

func (p pages) parse(t testing.TB, layout *Layout, i int) *Page {
	page := new(Page)
	if err := page.Parse(layout, p.values[i]); err != nil {
		t.Fatal(err)
	}
	return page
}

// find reads as the store does: from the first page whose key is not below the ID, while the list goes on.
func (p pages) find(t testing.TB, layout *Layout, id shortid.Words) (list []Entry) {
	i, _ := slices.BinarySearchFunc(p.keys, layout.AppendID(nil, id), bytes.Compare)
	for ; i < len(p.keys); i++ {
		var err error
		list, err = p.parse(t, layout, i).Find(list, id)
		if err != nil {
			t.Fatal(err)
		}
		if layout.ID(p.keys[i]) != id {
			break
		}
	}
	return list
}

func TestListsComeBackWhole(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		layout := []*Layout{Txids, Scripts}[seed%2]
		crowded := seed%4 < 2
		want := map[shortid.Words][]Entry{}
		for range r.IntN(1 << r.IntN(12)) {
			list := randomList(r, layout)
			if seed%8 < 4 {
				list = list[:min(len(list), 1+r.IntN(3))]
			}
			want[randomID(r, layout, crowded)] = list
		}
		built := build(t, layout, want)

		var lists Lists
		var floor uint64
		for i, key := range built.keys {
			page := built.parse(t, layout, i)
			if err := page.Decode(&lists); err != nil || page.Floor() != floor {
				t.Fatalf("seed %d: page %d has floor %x, want %x: %v", seed, i, page.Floor(), floor, err)
			}
			floor = layout.ID(key).Hi
		}
		got := map[shortid.Words][]Entry{}
		for i, id := range lists.IDs {
			got[id] = append(got[id], lists.At(i)...)
		}
		if !maps.EqualFunc(got, want, slices.Equal) || !slices.IsSortedFunc(built.keys, bytes.Compare) {
			t.Fatalf("seed %d: the pages do not hold the lists in order", seed)
		}

		ids := slices.Collect(maps.Keys(want))
		for range 200 {
			ids = append(ids, randomID(r, layout, crowded))
		}
		for _, id := range ids {
			if found := built.find(t, layout, id); !slices.Equal(found, want[id]) {
				t.Fatalf("seed %d: found %d entries for %x, want %d", seed, len(found), id, len(want[id]))
			}
		}
	}
}

// Small numbers after wide ones are what a builder's guess at a page's size could get most wrong.
func TestMarksFitWhateverTheNumbers(t *testing.T) {
	want := map[shortid.Words][]Entry{}
	for i := range uint64(20_000) {
		num := chain.TxNum(1)
		if i%500 == 0 {
			num = 1 << 37
		}
		want[shortid.Words{Hi: i << 24}] = []Entry{NewEntry(num, 0)}
	}
	built := build(t, Txids, want)
	for id, list := range want {
		if found := built.find(t, Txids, id); !slices.Equal(found, list) {
			t.Fatalf("%x has %v, want %v", id, found, list)
		}
	}
}

func TestAPageCutShortIsAnError(t *testing.T) {
	whole := unhex(t, examplePage)
	for length := range whole {
		var page Page
		err := page.Parse(Txids, whole[:length])
		if err == nil {
			err = page.Decode(new(Lists))
		}
		if err == nil {
			t.Errorf("%d bytes were accepted", length)
		}
	}
}

func FuzzPagesNeverPanic(f *testing.F) {
	whole, _ := hex.DecodeString(examplePage)
	f.Add(whole, exampleA.Hi)
	f.Fuzz(func(_ *testing.T, data []byte, id uint64) {
		for _, layout := range []*Layout{Txids, Scripts} {
			_ = DecodeFormat1(layout, data, new(Lists))
			var page Page
			if page.Parse(layout, data) == nil {
				_, _ = page.Find(nil, shortid.Words{Hi: id})
				_ = page.Decode(new(Lists))
			}
		}
	})
}

// The page is the example from the manual of release 0.1.0.
func TestFormat1PagesAreRead(t *testing.T) {
	var lists Lists
	if err := DecodeFormat1(Txids, unhex(t, "03aabb010203258b05"+"2107080909"), &lists); err != nil {
		t.Fatal(err)
	}
	wantIDs := []shortid.Words{{Hi: 0xaabb010203 << 24}, {Hi: 0xaabb070809 << 24}}
	wantEntries := []Entry{NewEntry(9, 1), NewEntry(171, 3), NewEntry(2, 1)}
	if !slices.Equal(lists.IDs, wantIDs) || !slices.Equal(lists.Entries, wantEntries) || len(lists.At(1)) != 1 {
		t.Errorf("%x", lists)
	}
}
