package txcache

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"os"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
)

var check = rigtest.Check

type entry struct {
	at  chain.TxLocation
	raw []byte
}

// entries makes transactions of 200 to 900 bytes.
func entries(count int) []entry {
	random := rand.NewChaCha8([32]byte{})
	list := make([]entry, count)
	for i := range list {
		e := &list[i]
		e.raw = make([]byte, 200+random.Uint64()%700)
		e.at.Size = len(e.raw)
		for _, field := range [][]byte{e.raw, e.at.ID[:], e.at.Block[:]} {
			_, _ = random.Read(field)
		}
	}
	return list
}

func open(t *testing.T, dir string, limit size.Bytes) *Cache {
	c, err := Open(dir, limit, slog.Default())
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func put(c *Cache, list []entry) {
	for _, e := range list {
		c.Put([]chain.TxLocation{e.at}, map[chain.TxID]*chain.Tx{e.at.ID: {Raw: e.raw}})
	}
}

// hits fails the test if the cache gives anything but the right bytes or none.
func hits(t *testing.T, c *Cache, list []entry) (count int) {
	t.Helper()
	for _, e := range list {
		raw := c.Get(e.at)
		if raw == nil {
			continue
		}
		if !bytes.Equal(raw, e.raw) {
			t.Fatalf("wrong bytes for %s", e.at.ID)
		}
		count++
	}
	return count
}

func wantHits(t *testing.T, c *Cache, list []entry, want int) {
	t.Helper()
	if got := hits(t, c, list); got != want {
		t.Errorf("%d of %d were found, want %d", got, len(list), want)
	}
}

func TestTheNewestStayWithinTheLimitAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	list := entries(6000) // three times the limit
	for start := 0; start < len(list); start += 500 {
		c := open(t, dir, size.MiB)
		put(c, list[start:][:500])
		c.Close()
	}
	c := open(t, dir, size.MiB)
	wantHits(t, c, list[:4000], 0)
	wantHits(t, c, list[4500:], 1500)
	info, err := os.Stat(Path(dir))
	check(t, err)
	if size.Bytes(info.Size()) > size.MiB || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has %d bytes and mode %s", info.Size(), info.Mode())
	}
}

func TestAnotherBranchMisses(t *testing.T) {
	c := open(t, t.TempDir(), size.MiB)
	list := entries(2)
	put(c, list[:1])
	list[0].at.Block = list[1].at.Block
	wantHits(t, c, list, 0)
}

func TestANewLimitStartsAfresh(t *testing.T) {
	dir := t.TempDir()
	list := entries(3000)
	put(open(t, dir, 4*size.MiB), list)
	wantHits(t, open(t, dir, size.MiB), list, 0)
	info, err := os.Stat(Path(dir))
	check(t, err)
	if info.Size() > headerSize {
		t.Errorf("%d bytes are left", info.Size())
	}
}

func TestDamageCostsOnlyMisses(t *testing.T) {
	dir := t.TempDir()
	list := entries(1000)
	random := rand.New(rand.NewPCG(1, 0))
	for round := range 10 {
		c := open(t, dir, size.MiB)
		put(c, list)
		wantHits(t, c, list[500:], 500)
		c.Close()
		file, err := os.ReadFile(Path(dir))
		check(t, err)
		for range 2000 {
			file[headOffset+random.IntN(len(file)-headOffset)] ^= 1 << random.IntN(8)
		}
		file[headOffset+round%8] ^= 0x81
		check(t, os.WriteFile(Path(dir), file[:len(file)-round*1000], 0o600))
		if hits(t, open(t, dir, size.MiB), list) == len(list) {
			t.Error("no damage was noticed")
		}
	}
}
