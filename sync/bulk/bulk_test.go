package bulk

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
	"electrod/sync/bulk/internal/runs"
)

var check = rigtest.Check

// A first sync that one version began is finished by the next, so the layout is fixed.
func TestTheResumeStateKeepsItsLayout(t *testing.T) {
	state := resumeState{Stage: joining, Shard: 12, Merged: 0x0102030405}
	state.Outputs[0] = 1
	state.Spends[1] = 2
	state.History[2] = 3
	state.Txids[3] = 4
	state.Coins[31] = 5

	const head, stream = 1 + 1 + 8, 32 * 8
	want := make([]byte, head+5*stream)
	copy(want, []byte{1, 12, 0, 0, 0, 1, 2, 3, 4, 5})
	for i, shard := range []int{0, 1, 2, 3, 31} {
		binary.BigEndian.PutUint64(want[head+i*stream+shard*8:], uint64(i+1))
	}
	if !slices.Equal(state.encode(), want) {
		t.Errorf("encoded as %x", state.encode())
	}
	decoded, err := decodeResumeState(want)
	if err != nil || decoded != state {
		t.Errorf("decoded as %+v, %v", decoded, err)
	}
	decoded, err = decodeResumeState(store.NotStarted)
	if err != nil || decoded != (resumeState{}) {
		t.Errorf("a new index resumes from %+v, %v", decoded, err)
	}
}

func TestAMalformedResumeStateIsDamage(t *testing.T) {
	good := new(resumeState).encode()
	cases := map[string][]byte{
		"short":            good[:len(good)-1],
		"long":             slices.Concat(good, []byte{0}),
		"an unknown stage": (&resumeState{Stage: building + 1}).encode(),
		"an unknown shard": (&resumeState{Shard: runs.Shards}).encode(),
	}
	for name, saved := range cases {
		_, err := decodeResumeState(saved)
		if !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestABudgetStaysWithinItsHeap(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	cases := []struct {
		cores             int
		heap              size.Bytes
		fetchers, mergers int
	}{
		{1, size.GiB, 3, 1},
		{4, size.GiB, 6, 4},
		{64, 16 * size.GiB, 8, 8},
		{8, 96 * size.MiB, 3, 3},
		{4, 24 * size.MiB, 1, 1},
	}
	for _, c := range cases {
		runtime.GOMAXPROCS(c.cores)
		b := NewBudget(c.heap)
		used := b.Memory + size.Bytes(b.Fetchers)*8*size.MiB
		if b.Fetchers != c.fetchers || b.Mergers != c.mergers || used > c.heap || b.Memory < c.heap/2 {
			t.Errorf("%d cores and %s give %+v", c.cores, c.heap, b)
		}
	}
}

func TestTheWindowStaysWithinItsMemory(t *testing.T) {
	const memory = size.MiB
	used := size.Bytes(len(newWindow(memory).memory) * int(unsafe.Sizeof(bucket{})))
	if used > memory || used < memory*9/10 {
		t.Errorf("a window of %s takes %s", memory, used)
	}
}

func randomID(r *rand.Rand) shortid.Words {
	return shortid.Words{Hi: r.Uint64(), Lo: r.Uint64() << 40}
}

// drained empties a part of the window, and reads back what it wrote.
func drained(t *testing.T, part *windowPart) (outputs []coinRecord) {
	stream, err := runs.Open(t.TempDir(), "outputs", coinFormat, new(runs.Lengths))
	check(t, err)
	writer := runs.NewWriter(stream, size.MiB, 1)
	check(t, part.drain(writer))
	_, err = writer.Commit()
	check(t, err)
	for shard := range runs.Shards {
		merger := stream.Merge(t.Context(), shard, size.MiB)
		for merger.Valid() {
			outputs = append(outputs, *merger.Record())
			merger.Next()
		}
		check(t, merger.Close())
	}
	return outputs
}

// Each coin must leave the window once: as a record of two history entries, or as its output and any spend.
func TestTheWindowLosesNothing(t *testing.T) {
	const coins, perBlock = 1000, 50
	cases := []struct {
		memory                  size.Bytes
		leastPaired, mostPaired int // of the 500 that are spent
	}{{1, 0, 20}, {16 * size.KiB, 50, 450}, {16 * size.MiB, 490, 500}}
	for _, c := range cases {
		r := rand.New(rand.NewPCG(1, 0))
		part := &newWindow(c.memory).parts[0]
		outputs := make([]coinRecord, coins)
		spends := make([]keyRecord, coins/2) // of every second output
		for i := range outputs {
			outputs[i].Key = runs.NewKey(randomID(r), chain.TxNum(i+1), 0)
			outputs[i].Payload.set(randomID(r), chain.OutIndex(i%3), chain.Amount(i))
			if i%2 == 0 {
				spends[i/2].Key = runs.NewKey(outputs[i].ID(), chain.TxNum(i+2), 0)
			}
		}
		var out records
		for first := 0; first < coins; first += perBlock {
			end := first + perBlock
			part.pair(outputs[first:end], spends[first/2:end/2], &out)
		}
		out.outputs = append(out.outputs, drained(t, part)...)

		var paired int
		for i, output := range outputs {
			entries := historyRecord{
				Key:     runs.NewKey(output.Payload.other(), chain.TxNum(i+1), uint8(store.Funds)),
				Payload: runs.NewTwin(chain.TxNum(i+2), uint8(store.Spends)),
			}
			spent := i%2 == 0
			switch {
			case spent && slices.Contains(out.history, entries):
				paired++
			case !slices.Contains(out.outputs, output), spent && !slices.Contains(out.spends, spends[i/2]):
				t.Fatalf("in %s, coin %d or its spend is lost", c.memory, i)
			}
		}
		if len(out.history) != paired || len(out.outputs) != coins-paired || len(out.spends) != coins/2-paired {
			t.Errorf("in %s, something left the window twice", c.memory)
		}
		if paired < c.leastPaired || paired > c.mostPaired {
			t.Errorf("in %s, %d coins were paired", c.memory, paired)
		}
		if len(drained(t, part)) > 0 {
			t.Errorf("in %s, a drained window is not empty", c.memory)
		}
	}
}

func TestOnlySmallShardsGoInLargerGroups(t *testing.T) {
	for _, c := range []struct {
		shardSize  size.Bytes
		first, end int
	}{{size.GiB, 0, 4}, {size.GiB, 30, 32}, {size.MiB, 3, 13}, {0, 0, 32}} {
		w := workspace{Sync: &Sync{Budget: Budget{Mergers: 2, Memory: 160 * size.MiB}}}
		w.Shard = uint8(c.first)
		for shard := range w.History {
			w.History[shard] = c.shardSize
		}
		end, total := w.nextGroup([]input{{lengths: &w.History}})
		if end != c.end || total != size.Bytes(c.end-c.first)*c.shardSize {
			t.Errorf("%+v: the group ends at %d, and has %s", c, end, total)
		}
	}
}
