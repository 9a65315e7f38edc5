package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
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

// runFilters opens an index with its filters running, until stop.
func runFilters(t *testing.T, dir string, memory size.Bytes, log *rigtest.Log) (s *Store, stop func()) {
	o := testOptions
	o.FilterPolicy = elastic.Elastic
	o.FilterMemory = memory
	o.SegmentKeys = 20
	s, err := Open(dir, genesis(t), o)
	check(t, err)
	if s.current.resumeState != nil {
		check(t, s.CommitResumeState(nil))
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.RunFilters(ctx, slog.New(slog.NewTextHandler(log, nil))) })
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

// foldedIndex has every block folded.
func foldedIndex(t *testing.T) (dir string, blocks []*wire.MsgBlock) {
	dir = t.TempDir()
	blocks = rigtest.Chain(chaingen.Shape{Txs: 2000, TxsPerBlock: 200})
	s, stop := runFilters(t, dir, size.MiB, new(rigtest.Log))
	defer stop()
	_, err := s.Apply(parse(t, blocks[1:]...), 0)
	check(t, errors.Join(err, s.Fold(t.Context(), FoldOptions{})))
	return dir, blocks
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

func TestBadUnitsAreMaybesAndAreRebuilt(t *testing.T) {
	editRow := func(edit func(b batch, key, row []byte)) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			s, err := Open(dir, nil, testOptions)
			check(t, err)
			defer s.Close()
			key := unitKey(s.current.segments[7][1], 0)
			b := s.newBatch()
			defer b.destroy()
			check(t, s.current.get(filtersFamily, key, func(row []byte) error {
				edit(b, key, slices.Clone(row))
				return b.write(durable)
			}))
		}
	}
	for name, damage := range map[string]func(*testing.T, string){
		"missing": editRow(func(b batch, key, _ []byte) { b.delete(filtersFamily, key) }),
		"emptied": editRow(func(b batch, key, row []byte) {
			clear(row[:len(row)-4])
			b.put(filtersFamily, key, row)
		}),
		"a table that fails its checksum": func(t *testing.T, dir string) {
			s, err := Open(dir, nil, testOptions)
			check(t, err)
			files := s.db.GetLiveFilesMetaData()
			s.Close()
			for _, file := range files {
				if file.SmallestKey[0] == unitTag && len(file.SmallestKey) == 10 {
					path := filepath.Join(Dir(dir), file.Name)
					content, err := os.ReadFile(path)
					content[20] ^= 1
					check(t, errors.Join(err, os.WriteFile(path, content, 0o600)))
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, blocks := foldedIndex(t)
			damage(t, dir)
			scripts, heights := heightsOf(blocks)
			for _, logs := range []bool{true, false} {
				log := new(rigtest.Log)
				s, stop := runFilters(t, dir, size.MiB, log)
				for range 2 {
					snap := s.Snapshot()
					for i := range scripts {
						check(t, expectFundings(snap, scripts[i], heights[i]))
					}
					snap.Release()
					awaitStats(t, s, func(stats elastic.Stats) bool { return slices.Max(stats.Segments[:elastic.Units]) == 0 })
				}
				check(t, s.Fold(t.Context(), FoldOptions{})) // compacts, which a damaged table would fail
				stop()
				rebuilt := strings.Contains(log.String(), "rebuilding filters")
				// A damaged table takes every unit with it, and those in memory are rebuilt only when next loaded.
				if rebuilt != logs && (logs || !strings.Contains(name, "table")) {
					t.Errorf("the log says: %s", log)
				}
			}
		})
	}
}

func TestHotnessSurvivesARestart(t *testing.T) {
	dir, _ := foldedIndex(t)
	const budget = 1200 // about one unit for each segment
	s, stop := runFilters(t, dir, budget, new(rigtest.Log))
	snap := s.Snapshot()
	r := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		check(t, missIn(snap, r, 0x80))
	}
	snap.Release()
	stop()
	s, _ = runFilters(t, dir, budget, new(rigtest.Log))
	awaitStats(t, s, func(stats elastic.Stats) bool {
		hot := stats.Segments[4] + stats.Segments[5] + stats.Segments[6]
		return stats.Lookups == 0 && stats.Memory > budget-20 && hot == 1
	})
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

// BenchmarkMainnetSegments reports the bookkeeping for 1.5 billion scripts.
func BenchmarkMainnetSegments(b *testing.B) {
	for b.Loop() {
		before := rigtest.LiveHeap()
		var table segmentTable
		for i := range 1_500_000_000 / usualSegmentKeys {
			table[i%Shards] = append(table[i%Shards], &elastic.Segment{Keys: usualSegmentKeys})
		}
		filters := elastic.New(elastic.Elastic, 0, nil)
		filters.Replace(nil, slices.Concat(table[:]...))
		b.ReportMetric((rigtest.LiveHeap()-before)/1e6, "MB")
		runtime.KeepAlive([]any{table, filters})
	}
}
