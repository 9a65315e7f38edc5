package blockfiles

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/procfs"

	"electrod/internal/chain"
	"electrod/internal/testkit/rigtest"
)

const someKey = 0x0123456789abcdef

func TestRealMainnetBlocksAreFoundInAFileWithoutAKey(t *testing.T) {
	blocks, path := rigtest.EarlyMainnet(t)
	dir := t.TempDir()
	check(t, os.Symlink(path, filepath.Join(dir, "blk00000.dat")))
	files := Open(Options{Dirs: []string{dir}, Network: chain.Mainnet, Log: slog.New(slog.DiscardHandler)})
	expectBlocks(t, files, blocks...)
}

func TestBlocksAreFoundInAnyOrderAndBehindAnyGap(t *testing.T) {
	rigtest.SkipIfShort(t)
	blocks := someBlocks(40)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		x := newFixture(t, seed%2*random.Uint64())
		gaps := [][]byte{
			nil, nil, nil,
			make([]byte, 1+random.IntN(9)),
			make([]byte, searchSize-random.IntN(headSize)),
			records(blocks[0])[100:], // the end of a block that was written over
			records(blocks[1])[:4],   // a magic alone
			records(blocks[2]),       // a repeat
		}
		number := 0
		for order := range slices.Chunk(random.Perm(len(blocks)), 8) {
			var data []byte
			for _, i := range order {
				data = slices.Concat(data, records(blocks[i]), gaps[random.IntN(len(gaps))])
			}
			x.write(number, data, random.IntN(2)*5000)
			number += 1 + random.IntN(2)
		}
		expectBlocks(t, x.open(), blocks...)
		x.expectSaid("asking the node", 0)
	}
}

// Without a key, the zeros that stand for the end of a witness also pass for the lock time, and so for the txid.
func TestAHalfWrittenBlockIsLeftUntilItIsWhole(t *testing.T) {
	blocks := someBlocks(2)
	witness := blocks[1].Transactions[len(blocks[1].Transactions)-1].TxIn
	if len(witness[len(witness)-1].Witness) == 0 || blocks[1].Transactions[1].LockTime != 0 {
		t.Fatal("the chain no longer suits the test")
	}
	data := records(blocks...)
	first := len(records(blocks[0]))
	for _, key := range []uint64{0, someKey} {
		for _, written := range []int{first + 2, first + 8, first + 50, first + headSize, first + 2000, len(data) - 6} {
			for _, allocated := range []int{written, len(data) + 1000} {
				x := newFixture(t, key)
				x.write(0, data[:written], allocated-written)
				files := x.open()
				expectBlocks(t, files, blocks[0])
				expectNone(t, files, blocks[1])
				x.write(0, data, 1000)
				expectBlocks(t, files, blocks...)
			}
		}
	}
}

func TestABlockThatWasWrittenAgainIsReadFromItsLaterCopy(t *testing.T) {
	blocks := someBlocks(2)
	lost := records(blocks[0])
	clear(lost[len(lost)/2:])
	x := newFixture(t, someKey)
	x.write(0, slices.Concat(lost, records(blocks[1])), 0)
	x.write(1, records(blocks[0]), 0)
	expectBlocks(t, x.scanned(), blocks...)
}

func TestNewBlocksAndFilesAreFoundAtOnce(t *testing.T) {
	blocks := someBlocks(6)
	x := newFixture(t, someKey)
	x.write(0, records(blocks[0]), 100_000)
	files := x.scanned()
	files.inBackground.Store(true)
	x.write(0, records(blocks[:2]...), 90_000)
	expectBlocks(t, files, blocks[1])
	x.write(0, records(blocks[:3]...), 0)
	x.write(1, records(blocks[3:5]...), 0)
	x.write(2, records(blocks[5]), 100_000)
	expectBlocks(t, files, blocks...)
	x.expectSaid("asking the node", 0)
}

// After a crash, a node goes back to the end that it last recorded, and gets the blocks again in another order.
func TestBlocksThatTheNodeWritesOverAreFoundAgain(t *testing.T) {
	blocks := someBlocks(6)
	x := newFixture(t, someKey)
	x.write(0, records(blocks[:3]...), 0)
	x.write(1, records(blocks[3:]...), 100_000)
	files := x.scanned()
	x.write(0, records(blocks[0], blocks[4], blocks[3]), 0)
	files.Scan(t.Context())
	x.write(1, records(blocks[2], blocks[1]), 100_000)
	files.Scan(t.Context())
	expectBlocks(t, files, blocks[:5]...)
	expectNone(t, files, blocks[5])
}

func TestADistrustedBlockIsLeftToTheNodeUntilItsFileChanges(t *testing.T) {
	blocks := someBlocks(3)
	x := newFixture(t, someKey)
	x.write(0, records(blocks...), 0)
	files := x.scanned()
	files.Distrust(hashOf(blocks[0]), chain.ErrMalformed)
	files.Distrust(hashOf(blocks[1]), chain.ErrMalformed)
	files.Scan(t.Context())
	expectNone(t, files, blocks[:2]...)
	expectBlocks(t, files, blocks[2])
	x.expectSaid("does not hold what it should", 1)

	x.write(0, records(blocks...), 0)
	files.Scan(t.Context())
	expectBlocks(t, files, blocks...)
}

func TestPrunedFilesAreNeitherHeldOpenNorRemembered(t *testing.T) {
	blocks := someBlocks(3)
	x := newFixture(t, someKey)
	for i, block := range blocks {
		x.write(i, records(block), 0)
	}
	files := x.scanned()
	expectBlocks(t, files, blocks...)
	self, err := procfs.Self()
	rigtest.Need(t, "/proc", err)
	open, err := self.FileDescriptorTargets()
	check(t, err)
	if slices.ContainsFunc(open, func(path string) bool { return strings.HasPrefix(path, x.dir) }) {
		t.Errorf("open files: %q", open)
	}

	check(t, os.Remove(x.path(0)))
	check(t, os.Remove(x.path(1)))
	expectNone(t, files, blocks[:2]...)
	files.Scan(t.Context())
	expectBlocks(t, files, blocks[2])
	if files.positions.used != 1 || files.State() != (State{Dir: x.dir, Files: 1, Scanned: 1}) {
		t.Errorf("%d positions are left, in %+v", files.positions.used, files.State())
	}
	x.expectSaid("asking the node", 1)
}

func TestFilesThatAppearLateOrUnderANewKeyAreTakenUp(t *testing.T) {
	blocks := someBlocks(2)
	x := newFixture(t, someKey)
	files := x.scanned()
	if !errors.Is(files.State().Problem, ErrNoFiles) {
		t.Errorf("an empty directory: %+v", files.State())
	}
	expectNone(t, files, blocks...)
	x.write(0, records(blocks[0]), 0)
	files.Scan(t.Context())
	expectBlocks(t, files, blocks[0])

	x.setKey(someKey + 1<<60)
	x.write(0, records(blocks[1]), 0)
	files.Scan(t.Context())
	expectBlocks(t, files, blocks[1])
	expectNone(t, files, blocks[0])
}

func TestADirectoryThatCannotDoIsRefusedWithTheCause(t *testing.T) {
	x := newFixture(t, someKey)
	x.write(0, records(someBlocks(1)...), 0)
	expect := func(network *chain.Network, want string) {
		t.Helper()
		_, err := Find([]string{filepath.Join(x.dir, "absent"), x.path(0), x.dir}, network)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", network.Name, err, want)
		}
	}
	expect(chain.Regtest, "")
	expect(chain.Signet, "") // whose magic can be any
	expect(chain.Mainnet, "does not start with a block of mainnet")
	key := filepath.Join(x.dir, "xor.dat")
	check(t, os.WriteFile(key, x.key[:7], 0o600))
	expect(chain.Regtest, "too short to be a key")
	check(t, os.Remove(key))
	expect(chain.Regtest, "xor.dat beside it is not its own")
	check(t, os.Rename(x.path(0), filepath.Join(x.dir, "blk0.dat")))
	expect(chain.Regtest, "no block files in")
}

func TestPositionsOutliveARestartOnlyIfTheyFit(t *testing.T) {
	blocks := someBlocks(4)
	rewrite := func(x *fixture, change func([]byte) []byte) {
		saved, err := os.ReadFile(x.saved)
		check(t, err)
		check(t, os.WriteFile(x.saved, change(saved), 0o600))
	}
	cases := map[string]struct {
		change func(*fixture)
		kept   bool
	}{
		"nothing":     {func(*fixture) {}, true},
		"cut short":   {func(x *fixture) { rewrite(x, func(b []byte) []byte { return b[:len(b)-entrySize] }) }, false},
		"emptied":     {func(x *fixture) { rewrite(x, func([]byte) []byte { return nil }) }, false},
		"a byte":      {func(x *fixture) { rewrite(x, func(b []byte) []byte { b[len(b)-6]++; return b }) }, false},
		"another key": {func(x *fixture) { x.setKey(7); x.write(0, records(blocks...), 0) }, false},
		"another node": {func(x *fixture) {
			x.dir = t.TempDir()
			x.setKey(0)
			x.write(0, records(blocks[3], blocks[2], blocks[1], blocks[0]), 0)
		}, false},
	}
	for name, c := range cases {
		x := newFixture(t, 0)
		x.write(0, records(blocks...), 0)
		first := x.open()
		expectBlocks(t, first, blocks...)
		first.Close()
		c.change(x)
		second := x.open()
		if known(second, blocks[1]) != c.kept {
			t.Errorf("%s changed, and the positions were kept: %t", name, !c.kept)
		}
		expectBlocks(t, second, blocks...)
	}
}

// bytesRead counts what this process asks of the kernel during do, and in how many calls.
func bytesRead(t *testing.T, do func()) (total, calls int) {
	self, err := procfs.Self()
	rigtest.Need(t, "/proc", err)
	before, err := self.IO()
	rigtest.Need(t, "/proc/self/io", err)
	do()
	after, err := self.IO()
	check(t, err)
	return int(after.RChar - before.RChar), int(after.SyscR - before.SyscR)
}

func TestAScanTakesOneSmallReadForEachBlockAndARestartNone(t *testing.T) {
	const slack = 10 // reading the key, the magic, the positions and the counters
	blocks := someBlocks(200)
	x := newFixture(t, someKey)
	for i := range 20 {
		x.write(i, records(blocks[10*i:10*i+10]...), 0)
	}
	files := x.open()
	total, calls := bytesRead(t, func() { files.Scan(t.Context()) })
	if calls > len(blocks)+slack || total > len(records(blocks...))/20 {
		t.Errorf("the scan read %d bytes in %d calls", total, calls)
	}
	_, calls = bytesRead(t, func() { files = x.scanned() })
	if calls > 2*slack {
		t.Errorf("the restart made %d reads", calls)
	}
	_, calls = bytesRead(t, func() {
		for _, block := range blocks {
			if !known(files, block) {
				t.Error("a position was lost")
			}
		}
	})
	if calls > len(blocks)+slack {
		t.Errorf("%d parts took %d reads", len(blocks), calls)
	}
}

func TestTheFirstSyncScansFromTheOldestFileAndNoFurtherThanItMust(t *testing.T) {
	blocks := someBlocks(40)
	x := newFixture(t, someKey)
	for i, block := range blocks {
		x.write(i, records(block), 0)
	}
	files := x.open()
	expectBlocks(t, files, blocks[0])
	if files.State().Scanned != filesAtOnce {
		t.Errorf("after the first block: %+v", files.State())
	}
	_, found := files.ReadBlock(hashOf(blocks[39]), nil)
	if found || files.State().Scanned != filesAtOnce*(1+batchesPerSearch) {
		t.Errorf("a search for the last block: found is %t, in %+v", found, files.State())
	}
	expectBlocks(t, files, blocks...)
	x.expectSaid("asking the node", 0)
}

func TestReadersShareTheFilesWithTheBackgroundScan(t *testing.T) {
	blocks := someBlocks(40)
	x := newFixture(t, someKey)
	for i, block := range blocks {
		x.write(i, records(block), 0)
	}
	files := x.open()
	ctx, cancel := context.WithCancel(t.Context())
	var background, readers sync.WaitGroup
	background.Go(func() { files.Run(ctx) })
	for _, block := range blocks {
		readers.Go(func() {
			raw, found := files.ReadBlock(hashOf(block), nil)
			if found && !bytes.Equal(raw, records(block)[frameSize:]) {
				t.Error("a block was read wrongly")
			}
		})
	}
	readers.Wait()
	rigtest.Eventually(t, func() error {
		_, err := os.Stat(x.saved)
		return err
	})
	cancel()
	background.Wait()
	if files.State().Scanned != len(blocks) {
		t.Errorf("after the scan: %+v", files.State())
	}
}
