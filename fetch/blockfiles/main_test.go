package blockfiles

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

var check = rigtest.Check

// someBlocks are all larger than a page, and have witnesses.
func someBlocks(count int) []*wire.MsgBlock {
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 20 * count, TxsPerBlock: 20})
	return blocks[len(blocks)-count:]
}

func hashOf(block *wire.MsgBlock) chain.BlockHash { return chain.BlockHash(block.BlockHash()) }

// records are blocks as they are before the key is applied.
func records(blocks ...*wire.MsgBlock) []byte {
	var data bytes.Buffer
	for _, block := range blocks {
		_ = chaingen.WriteFramed(&data, block)
	}
	return data.Bytes()
}

// fixture is a directory that the test writes, for states in which a real node cannot be caught.
type fixture struct {
	t      testing.TB
	dir    string
	saved  string
	key    [8]byte
	log    *rigtest.Log
	writes int64
}

func newFixture(t testing.TB, key uint64) *fixture {
	x := &fixture{t: t, dir: t.TempDir(), saved: filepath.Join(t.TempDir(), "positions"), log: new(rigtest.Log)}
	x.setKey(key)
	return x
}

func (x *fixture) setKey(key uint64) {
	binary.BigEndian.PutUint64(x.key[:], key)
	check(x.t, os.WriteFile(filepath.Join(x.dir, "xor.dat"), x.key[:], 0o600))
}

func (x *fixture) path(number int) string { return fmt.Sprintf("%s/blk%05d.dat", x.dir, number) }

// write replaces a file with data under the key, and then so many bare zeros, as the node allocates them.
func (x *fixture) write(number int, data []byte, zeros int) {
	stored := slices.Concat(data, make([]byte, zeros))
	for i := range data {
		stored[i] ^= x.key[i%8]
	}
	check(x.t, os.WriteFile(x.path(number), stored, 0o600))
	x.writes++
	check(x.t, os.Chtimes(x.path(number), time.Time{}, time.Unix(x.writes, 0))) // the kernel's clock is coarse
}

func (x *fixture) open() *Files {
	log := slog.New(slog.NewTextHandler(x.log, nil))
	return Open(Options{Dirs: []string{x.dir}, Network: chain.Regtest, Saved: x.saved, Log: log})
}

func (x *fixture) scanned() *Files {
	files := x.open()
	files.Scan(x.t.Context())
	return files
}

func (x *fixture) expectSaid(text string, times int) {
	x.t.Helper()
	if got := strings.Count(x.log.String(), text); got != times {
		x.t.Errorf("the log says %q %d times, not %d:\n%s", text, got, times, x.log)
	}
}

func expectBlocks(t testing.TB, files *Files, blocks ...*wire.MsgBlock) {
	t.Helper()
	for i, block := range blocks {
		want := chaingen.Bytes(block)
		got, found := files.ReadBlock(hashOf(block), nil)
		if !found || !bytes.Equal(got, want) {
			t.Fatalf("block %d: found is %t, with %d bytes for %d", i, found, len(got), len(want))
		}
		last := chaingen.Bytes(block.Transactions[len(block.Transactions)-1])
		got, found = files.ReadPart(hashOf(block), len(want)-len(last), len(last))
		if !found || !bytes.Equal(got, last) {
			t.Fatalf("the last transaction of block %d: found is %t, with %x", i, found, got)
		}
	}
}

func expectNone(t testing.TB, files *Files, blocks ...*wire.MsgBlock) {
	t.Helper()
	for i, block := range blocks {
		_, whole := files.ReadBlock(hashOf(block), nil)
		_, part := files.ReadPart(hashOf(block), 0, chain.HeaderSize)
		if whole || part {
			t.Fatalf("block %d was found: whole %t, in part %t", i, whole, part)
		}
	}
}

// known reports whether a block can be read without a scan.
func known(files *Files, block *wire.MsgBlock) bool {
	_, found := files.ReadPart(hashOf(block), 0, chain.HeaderSize)
	return found
}
