package runs

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

type plain struct {
	id    [shortid.Size]byte
	num   chain.TxNum
	flags uint8
}

func (p plain) record() Record[uint16] {
	return Record[uint16]{uint16(p.num), NewKey(shortid.ToWords(p.id), p.num, p.flags)}
}

func toPlain(k Key) plain {
	p := plain{num: k.Num(), flags: k.Flags()}
	k.ID().Put(&p.id)
	return p
}

func comparePlain(a, b plain) int {
	return cmp.Or(bytes.Compare(a.id[:], b.id[:]), cmp.Compare(a.num, b.num), cmp.Compare(a.flags, b.flags))
}

func format(idSize int) *Format[uint16] {
	return &Format[uint16]{
		IDSize: idSize,
		Put:    func(dst []byte, p *uint16) int { binary.BigEndian.PutUint16(dst, *p); return 2 },
		Get:    func(src []byte, p *uint16) int { *p = binary.BigEndian.Uint16(src); return 2 },
	}
}

// randomRecords mixes fresh IDs, busy ones, near misses and exact repeats.
func randomRecords(r *rand.Rand, idSize, count int) []plain {
	records := []plain{{}}
	for len(records) < count {
		p := records[r.IntN(min(len(records), 1<<r.IntN(16)))]
		for i := r.IntN(2 * idSize); i < idSize; i++ {
			p.id[i] = byte(r.Uint32())
		}
		if r.IntN(10) > 0 {
			p.num = chain.TxNum(r.Uint64N(1 << r.IntN(39)))
			p.flags = uint8(r.IntN(4))
		}
		records = append(records, p)
	}
	return records
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, s *Stream[uint16], memory size.Bytes, records []plain) Lengths {
	w := NewWriter(s, memory, 3)
	var writers sync.WaitGroup
	for part := range slices.Chunk(records, len(records)/3+1) {
		writers.Go(func() {
			for _, p := range part {
				if err := w.Add([]Record[uint16]{p.record()}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	return must(w.Commit())
}

// read also reports the most runs that were read at once.
func read(t *testing.T, s *Stream[uint16], memory size.Bytes) (records []plain, fanIn int, err error) {
	for shard := range Shards {
		m := s.Merge(t.Context(), shard, memory)
		fanIn = max(fanIn, len(m.decoders))
		for m.Valid() {
			r := m.Record()
			records = append(records, toPlain(r.Key))
			if r.Payload != uint16(r.Num()) {
				err = errors.New("wrong payload")
			}
			m.Next()
		}
		if closeErr := m.Close(); closeErr != nil {
			return nil, 0, closeErr
		}
	}
	return records, fanIn, err
}

func TestRecordsComeBackSorted(t *testing.T) {
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 0))
		idSize := []int{5, 11}[seed%2]
		buffers := []size.Bytes{16 * size.KiB, 32 * size.MiB}[seed/2%2]
		merge := []size.Bytes{3 * minReadBuffer, size.GiB}[seed/4]
		records := randomRecords(r, idSize, 40_000)
		dir := t.TempDir()
		s := must(Open(dir, "test", format(idSize), &Lengths{}))
		committed := write(t, s, buffers, records[:25_000])
		write(t, s, buffers, randomRecords(r, idSize, 1000)) // lost in a crash
		s = must(Open(dir, "test", format(idSize), &committed))
		write(t, s, buffers, records[25_000:])

		got, fanIn, err := read(t, s, merge)
		slices.SortFunc(records, comparePlain)
		if err != nil || !slices.Equal(got, records) {
			t.Fatalf("seed %d: %d records came back of %d, or out of order: %v", seed, len(got), len(records), err)
		}
		if size.Bytes(fanIn)*minReadBuffer > merge || len(must(os.ReadDir(dir))) > Shards {
			t.Errorf("seed %d: read %d runs at once in %s, or left a file behind", seed, fanIn, merge)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	dir := t.TempDir()
	s := must(Open(dir, "test", format(11), &Lengths{}))
	committed := write(t, s, 64*size.KiB, randomRecords(r, 11, 500))
	good := must(os.ReadFile(s.path(0)))
	for range 300 {
		bad := slices.Clone(good)
		bad[r.IntN(len(bad))] ^= 1 << r.IntN(8)
		_ = os.WriteFile(s.path(0), bad, 0o600)
		_, _, err := read(t, s, size.MiB)
		if !errors.Is(err, store.ErrDamaged) {
			t.Fatalf("a flipped bit gave %v", err)
		}
	}
	_ = os.WriteFile(s.path(0), good[:len(good)-1], 0o600)
	_, err := Open(dir, "test", format(11), &committed)
	if !errors.Is(err, store.ErrDamaged) {
		t.Errorf("a short file gave %v", err)
	}
}

func TestTwinsComeBackAsKeysOfTheirOwn(t *testing.T) {
	for seed, memory := range []size.Bytes{1, 64 * size.KiB, 32 * size.MiB} {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		want := randomRecords(r, shortid.Size, []int{300, 5000, 40_000}[seed])
		var records []Record[Twin]
		for _, p := range want {
			record := Record[Twin]{Key: p.record().Key}
			if r.IntN(4) > 0 {
				twin := plain{p.id, chain.TxNum(r.Uint64N(1 << r.IntN(39))), uint8(1 + r.IntN(3))}
				record.Payload = NewTwin(twin.num, twin.flags)
				want = append(want, twin)
			}
			records = append(records, record)
		}
		s := must(Open(t.TempDir(), "test", &Format[None]{IDSize: shortid.Size}, &Lengths{}))
		w := NewTwinWriter(s, memory, 2)
		rigtest.Check(t, w.Add(records))
		must(w.Commit())

		var got []plain
		for shard := range Shards {
			m := s.Merge(t.Context(), shard, 16*size.MiB)
			for m.Valid() {
				got = append(got, toPlain(m.Record().Key))
				m.Next()
			}
			rigtest.Check(t, m.Close())
		}
		slices.SortFunc(want, comparePlain)
		if !slices.Equal(got, want) {
			t.Errorf("in %s, %d keys came back of %d, or out of order", memory, len(got), len(want))
		}
	}
}
