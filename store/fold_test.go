package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/store/elastic"
)

var (
	intoBase  = FoldOptions{}
	intoYoung = FoldOptions{MergeShare: 1e9}
)

// runFilters opens an index with its filters running, until stop.
func runFilters(t *testing.T, dir string, memory size.Bytes, log *rigtest.Log) (s *Store, stop func()) {
	o := testOptions
	o.FilterPolicy = elastic.Elastic
	o.FilterMemory = memory
	o.SegmentKeys = 20
	o.Log = slog.New(slog.NewTextHandler(log, nil))
	s, err := Open(dir, genesis(t), o)
	check(t, err)
	if s.current.resumeState != nil {
		check(t, s.CommitResumeState(nil))
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.RunFilters(ctx) })
	stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		s.Close()
	})
	t.Cleanup(stop)
	return s, stop
}

const opReturn = 0x6a

// heightsOf lists, for each script, the heights of the blocks that fund it, with repeats.
func heightsOf(blocks []*wire.MsgBlock) (scripts []chain.ScriptHash, heights [][]chain.Height) {
	index := map[chain.ScriptHash]int{}
	for height, block := range blocks[1:] {
		for _, tx := range block.Transactions {
			seen := map[int]bool{}
			for _, out := range tx.TxOut {
				if out.PkScript[0] == opReturn {
					continue
				}
				hash := chain.HashScript(out.PkScript)
				i, known := index[hash]
				if !known {
					i = len(scripts)
					index[hash] = i
					scripts = append(scripts, hash)
					heights = append(heights, nil)
				}
				if !seen[i] {
					seen[i] = true
					heights[i] = append(heights[i], chain.Height(height+1))
				}
			}
		}
	}
	return scripts, heights
}

func expectFundings(snap *Snapshot, script chain.ScriptHash, all []chain.Height) error {
	var got []chain.Height
	err := snap.History(snap.Key().Script(script), 0, snap.Tip().Height+1, func(e HistoryEntry) error {
		if e.Role&Funds != 0 {
			got = append(got, e.Height)
		}
		return nil
	})
	end, _ := slices.BinarySearch(all, snap.Tip().Height+1)
	if err == nil && !slices.Equal(got, all[:end]) {
		return fmt.Errorf("at height %d a script is funded at %v, want %v", snap.Tip().Height, got, all[:end])
	}
	return err
}

func missIn(snap *Snapshot, r *rand.Rand, firstByte byte) error {
	id := shortid.ScriptID{firstByte, 0, 0, byte(r.Uint32()), byte(r.Uint32()), byte(r.Uint32()), byte(r.Uint32())}
	return snap.History(id, 0, 1<<30, func(HistoryEntry) error { return fmt.Errorf("an unused script has a history") })
}

// expectAnswers compares a snapshot's histories and its txid lookup with blocks.
func expectAnswers(t *testing.T, snap *Snapshot, blocks []*wire.MsgBlock) {
	t.Helper()
	scripts, heights := heightsOf(blocks)
	for i := range scripts {
		check(t, expectFundings(snap, scripts[i], heights[i]))
	}
	for height, block := range blocks {
		for pos, tx := range block.Transactions {
			places, err := snap.FindTx(chain.TxID(tx.TxHash()))
			check(t, err)
			found := len(places) == 1 && int(places[0].Height) == height && places[0].Pos == pos
			if inChain := height <= int(snap.Tip().Height); (inChain && !found) || (!inChain && places != nil) {
				t.Fatalf("transaction %d of block %d is found at %v", pos, height, places)
			}
		}
	}
}

func grow(t *testing.T, s *Store, blocks []*wire.MsgBlock) {
	t.Helper()
	_, err := s.Apply(parse(t, blocks[s.Tip().Height+1:]...), 0)
	check(t, err)
}

// threeTiers has blocks up to 104 in its base, up to 107 in its young tier, and the rest as recent rows.
func threeTiers(t *testing.T, log *rigtest.Log) (s *Store, stop func(), blocks []*wire.MsgBlock) {
	blocks = rigtest.Chain(chaingen.Shape{Txs: 2000, TxsPerBlock: 200})
	s, stop = runFilters(t, t.TempDir(), size.MiB, log)
	grow(t, s, blocks[:105])
	check(t, s.Fold(t.Context(), intoBase))
	grow(t, s, blocks[:108])
	check(t, s.Fold(t.Context(), intoYoung))
	grow(t, s, blocks)
	return s, stop, blocks
}

// leftovers counts the rows of tables that no tier names, and the recent rows that have been folded.
func leftovers(t *testing.T, s *Store) (pages, recent int) {
	r := s.newReader()
	defer r.release()
	tiers := s.current.tiers
	check(t, r.scan(pagesFamily, r.inOrder, nil, func(key, _ []byte) (bool, error) {
		if !slices.Contains(tiers.generations(), generation(binary.BigEndian.Uint32(key))) {
			pages++
		}
		return true, nil
	}))
	for shard := range Shards {
		for _, p := range allPostings {
			check(t, p.recentRows().each(r, r.inOrder, shard, func(row shardRow) error {
				if row.num < tiers.shards[shard].folded() {
					recent++
				}
				return nil
			}))
		}
	}
	return pages, recent
}

func expectNoLeftovers(t *testing.T, s *Store) {
	t.Helper()
	if pages, recent := leftovers(t, s); pages+recent > 0 {
		t.Errorf("%d rows of old tables and %d folded rows are left", pages, recent)
	}
}

func TestAMergeLeavesWhatAnOlderSnapshotReadsUntilThatIsReleased(t *testing.T) {
	s, _, blocks := threeTiers(t, new(rigtest.Log))
	expectNoLeftovers(t, s)
	old := s.Snapshot()
	release := sync.OnceFunc(old.Release)
	defer release()
	check(t, s.Fold(t.Context(), intoBase))
	check(t, s.compact(&pacer{ctx: t.Context()}, recentFamily, recentTxidsFamily)) // as RocksDB may at any time
	if pages, recent := leftovers(t, s); pages == 0 || recent == 0 {
		t.Errorf("%d rows of old tables and %d folded rows are left", pages, recent)
	}
	expectAnswers(t, old, blocks)
	release()
	check(t, s.Reclaim(t.Context(), 0))
	expectNoLeftovers(t, s)
	expectAnswers(t, s.current, blocks)
	expectSound(t, s)
}

func TestAReorgReachesIntoEachTier(t *testing.T) {
	s, _, blocks := threeTiers(t, new(rigtest.Log))
	source := archiveOf(blocks)
	for _, fork := range []int{108, 105, 102} {
		for int(s.Tip().Height) > fork {
			_, err := s.Rollback(source)
			check(t, err)
		}
		expectAnswers(t, s.current, blocks)
		// The other branch gives the same numbers to other transactions.
		blocks = emptyBlocks(blocks[:fork+1], 30, chaingen.Owner(fork))
		maps.Copy(source, archiveOf(blocks))
		grow(t, s, blocks)
		check(t, s.compact(&pacer{ctx: t.Context()}, recentFamily, recentTxidsFamily))
		expectAnswers(t, s.current, blocks)
		expectSound(t, s)
	}
	for _, o := range []FoldOptions{intoYoung, intoBase} {
		check(t, s.Fold(t.Context(), o))
		expectAnswers(t, s.current, blocks)
		expectSound(t, s)
	}
}

// eachStep is a context that calls back whenever the work asks whether to go on.
type eachStep struct {
	context.Context
	step func()
}

func (c eachStep) Err() error {
	c.step()
	return c.Context.Err()
}

// The copies are what a kill would leave with one of a shard's tables ingested, and with both committed.
func TestAFoldAndAMergeResumeAfterAKill(t *testing.T) {
	rigtest.SkipIfShort(t)
	s, _, blocks := threeTiers(t, new(rigtest.Log))
	for _, o := range []FoldOptions{intoYoung, intoBase} {
		var copies []string
		start := s.lastGeneration.Load()
		marks := []uint32{start + 2, start + 41}
		step := func() {
			if len(marks) > 0 && s.lastGeneration.Load() >= marks[0] {
				marks = marks[1:]
				copies = append(copies, copyIndex(t, s.dataDir))
			}
		}
		check(t, s.Fold(eachStep{t.Context(), step}, o))
		if len(copies) != 2 {
			t.Fatalf("%d copies", len(copies))
		}
		for _, dir := range copies {
			resumed, stop := runFilters(t, dir, size.MiB, new(rigtest.Log))
			expectAnswers(t, resumed.current, blocks)
			check(t, resumed.Fold(t.Context(), o))
			expectAnswers(t, resumed.current, blocks)
			expectNoLeftovers(t, resumed)
			expectSound(t, resumed)
			stop()
		}
	}
}

// processTraffic is what the kernel has counted of this process's reads and writes.
func processTraffic(t testing.TB) (bytes size.Bytes, reads int64) {
	text, err := os.ReadFile("/proc/self/io")
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("the system does not count a process's traffic")
	}
	var read, written size.Bytes
	_, scanErr := fmt.Sscanf(string(text), "rchar: %d\nwchar: %d\nsyscr: %d", &read, &written, &reads)
	check(t, errors.Join(err, scanErr))
	return read + written, reads
}

func TestTheFoldRateCountsAllTraffic(t *testing.T) {
	rigtest.SkipIfShort(t)
	blocks := rigtest.Chain(chaingen.Shape{Txs: 20_000, TxsPerBlock: 2000})
	s, _ := runFilters(t, t.TempDir(), 0, new(rigtest.Log))
	for i, o := range []FoldOptions{intoBase, intoYoung, intoBase} {
		grow(t, s, blocks[:len(blocks)-4+2*i])
		check(t, s.flushCommits()) // which blocks would bring about without a fold
		pace := &pacer{ctx: t.Context()}
		before, _ := processTraffic(t)
		check(t, s.fold(o, pace))
		after, _ := processTraffic(t)
		t.Logf("paced %s of %s", pace.total, after-before)
		if after-before > pace.total {
			t.Errorf("fold %d paused for %s, but read and wrote %s", i, pace.total, after-before)
		}
	}
}

func TestALostTableIsAnErrorAndNotAnEmptyHistory(t *testing.T) {
	s, _, blocks := threeTiers(t, new(rigtest.Log))
	const shard = 7
	g := s.current.tiers.shards[shard][baseTier].Tables[scriptsKind].Generation
	check(t, s.deleteFiles(pagesFamily, g.key(), (g+1).key()))
	s.reopenSnapshot()
	scripts, heights := heightsOf(blocks)
	failures := 0
	for i, script := range scripts {
		err := expectFundings(s.current, script, heights[i])
		if errors.Is(err, ErrDamaged) {
			failures++
			continue
		}
		check(t, err)
	}
	_, err := s.current.Check(t.Context(), func(string) {})
	if failures == 0 || !errors.Is(err, ErrDamaged) {
		t.Errorf("%d lookups failed, and the check says: %v", failures, err)
	}
}

func awaitStats(t *testing.T, s *Store, good func(elastic.Stats) bool) {
	t.Helper()
	rigtest.Eventually(t, func() error {
		stats := s.FilterStats()
		if !good(stats) {
			return fmt.Errorf("%+v", stats)
		}
		return nil
	})
}

func TestFiltersSaveTheYoungTiersReadsAndLearnTheBasesPages(t *testing.T) {
	s, _, _ := threeTiers(t, new(rigtest.Log))
	awaitStats(t, s, func(stats elastic.Stats) bool { return slices.Max(stats.Segments[:elastic.Units]) == 0 })
	wastedIn := func(seed uint64) int64 {
		before := s.FilterStats().Wasted
		r := rand.New(rand.NewPCG(seed, 1))
		for i := range 1000 {
			check(t, missIn(s.current, r, byte(i)))
		}
		return s.FilterStats().Wasted - before
	}
	// Each shard's base is one page here, and without filters each lookup would read two.
	first, second := wastedIn(1), wastedIn(2)
	if first < Shards || first > 3*Shards || second > Shards/2 {
		t.Errorf("%d reads were wasted, and then %d", first, second)
	}
}

func TestAnUnreadableUnitIsAMaybe(t *testing.T) {
	s, stop, blocks := threeTiers(t, new(rigtest.Log))
	g := s.current.tiers.shards[7][youngTier].Tables[scriptsKind].Generation
	check(t, s.change(unsynced, func(_ *Snapshot, b batch, _ *contents) error {
		b.delete(pagesFamily, append(g.key(unitTag), unitKey(0, 0)...))
		return nil
	}))
	stop()
	log := new(rigtest.Log)
	s, _ = runFilters(t, s.dataDir, size.MiB, log)
	awaitStats(t, s, func(stats elastic.Stats) bool {
		return stats.Segments[0] == 1 && slices.Max(stats.Segments[1:elastic.Units]) == 0
	})
	expectAnswers(t, s.current, blocks)
	if !strings.Contains(log.String(), "a filter cannot be read") {
		t.Errorf("the log says: %s", log)
	}
}

func TestAMinersHistoryNeedsNoLookupOfItsCoinbases(t *testing.T) {
	first := TxPosition{ID: chain.TxID{1}, Height: 91_722}
	other := TxPosition{ID: chain.TxID{2}, Height: 91_723}
	again := TxPosition{ID: chain.TxID{1}, Height: 91_880}
	for _, mainnet := range []bool{false, true} {
		f := repeatFinder{snap: &Snapshot{store: &Store{isMainnet: mainnet}}, whole: !mainnet}
		if f.mayRepeat(first) || f.mayRepeat(other) || !f.mayRepeat(again) {
			t.Errorf("on mainnet: %v", mainnet)
		}
	}
}

func TestAFoldIsDueOnlyAtItsShare(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Txs: 1000, TxsPerBlock: 100})
	s := newStore(t, t.TempDir(), blocks[:110], 2)
	defer s.Close()
	o := FoldOptions{Share: 0.2, Least: 150}
	if !s.FoldDue(o) || s.FoldDue(FoldOptions{Least: 1000}) {
		t.Error("807 transactions are beyond the undo records")
	}
	check(t, s.Fold(t.Context(), o))
	_, err := s.Apply(parse(t, blocks[110:]...), 2)
	check(t, err)
	if s.FoldDue(o) || !s.FoldDue(FoldOptions{Share: 0.1}) {
		t.Error("101 more are an eighth of those")
	}
}
