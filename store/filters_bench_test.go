package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/chart"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

const benchScripts = 3_460_000 // as many as the benchmark chain has

func randomID(r *rand.Rand) (id shortid.ScriptID) {
	binary.BigEndian.PutUint64(id[:], r.Uint64())
	binary.BigEndian.PutUint32(id[7:], r.Uint32())
	return id
}

// buildHistories loads random scripts of four entries each, and returns their
// rows a second time as a table of one row a script, under RocksDB's own filter.
func buildHistories(b *testing.B, dir string) (rowPerScript string) {
	r, ids := rand.New(rand.NewPCG(1, 0)), make([]shortid.ScriptID, benchScripts)
	for i := range ids {
		ids[i] = randomID(r)
	}
	slices.SortFunc(ids, func(x, y shortid.ScriptID) int { return bytes.Compare(x[:], y[:]) })
	var genesis chain.Block
	check(b, genesis.Parse(chaingen.Bytes(chaingen.Genesis())))
	s, err := Open(dir, &genesis, testOptions)
	check(b, err)
	defer s.Close()

	rowPerScript = filepath.Join(dir, "rows")
	rows, file := openRows(b, rowPerScript, true), filepath.Join(dir, "rows.sst")
	defer rows.Close()
	table := grocksdb.NewSSTFileWriter(grocksdb.NewDefaultEnvOptions(), rowOptions(true))
	check(b, table.Open(file))
	for shard := range Shards {
		pages := s.LoadHistory(shard)
		for ; len(ids) > 0 && shardOf(prefixOf(ids[0][:])) == shard; ids = ids[1:] {
			var list page.List
			for num := range chain.TxNum(4) {
				check(b, pages.Add((*[shortid.Size]byte)(&ids[0]), (num+1)<<19, Funds))
				list = list.Append(num<<19, page.NewEntry((num+1)<<19, 1))
			}
			check(b, table.Put(ids[0][:], list))
		}
		check(b, pages.Ingest())
	}
	check(b, errors.Join(s.CommitResumeState(nil), table.Finish(), rows.IngestExternalFile([]string{file}, grocksdb.NewDefaultIngestExternalFileOptions())))
	return rowPerScript
}

const warmCache, coldCache = 512 * size.MiB, 64 * size.KiB

// rowOptions keep the filter in memory whatever the cache's size.
func rowOptions(warm bool) *grocksdb.Options {
	table, o := grocksdb.NewDefaultBlockBasedTableOptions(), grocksdb.NewDefaultOptions()
	table.SetFilterPolicy(grocksdb.NewBloomFilterFull(10))
	cache := coldCache
	if warm {
		cache = warmCache
	}
	table.SetBlockCache(grocksdb.NewLRUCache(uint64(cache)))
	o.SetBlockBasedTableFactory(table)
	o.SetCreateIfMissing(true)
	o.SetCompression(grocksdb.NoCompression)
	o.SetUseDirectReads(!warm)
	o.EnableStatistics()
	return o
}

func openRows(b *testing.B, dir string, warm bool) *rowTable {
	options := rowOptions(warm)
	db, err := grocksdb.OpenDb(options, dir)
	check(b, err)
	return &rowTable{db, options}
}

type rowTable struct {
	*grocksdb.DB
	options *grocksdb.Options
}

func (t *rowTable) wasted() (n int64) {
	_, rest, _ := strings.Cut(t.options.GetStatisticsString(), "rocksdb.bloom.filter.full.positive COUNT : ")
	_, _ = fmt.Sscan(rest, &n)
	return n
}

// A workload returns a source of unused scripts. move, unless nil, changes which they are.
type workload struct {
	name string
	new  func(r *rand.Rand, segments int) (next func() shortid.ScriptID, move func())
}

func fixedSet(r *rand.Rand, count int, weight func(rank int) float64) (func() shortid.ScriptID, func()) {
	ids, sums := make([]shortid.ScriptID, count), make([]float64, count+1)
	draw := func() {
		for i := range ids {
			ids[i], sums[i+1] = randomID(r), sums[i]+weight(i+1)
		}
	}
	draw()
	return func() shortid.ScriptID { return ids[sort.SearchFloat64s(sums[1:], r.Float64()*sums[count])] }, draw
}

func even(int) float64 { return 1 }

var workloads = []workload{
	{"5 wallets polling 40 addresses each", func(r *rand.Rand, _ int) (func() shortid.ScriptID, func()) {
		next, _ := fixedSet(r, 200, even)
		return next, nil
	}},
	{"Zipf 0.99", func(r *rand.Rand, segments int) (func() shortid.ScriptID, func()) {
		next, _ := fixedSet(r, 10*segments, func(rank int) float64 { return math.Pow(float64(rank), -0.99) })
		return next, nil
	}},
	{"Uniform", func(r *rand.Rand, _ int) (func() shortid.ScriptID, func()) {
		return func() shortid.ScriptID { return randomID(r) }, nil
	}},
	{"Polling, after the addresses change", func(r *rand.Rand, _ int) (func() shortid.ScriptID, func()) { return fixedSet(r, 200, even) }},
}

// contestant is a way to look scripts up.
type contestant struct {
	lookUp func(shortid.ScriptID)
	wasted func() int64
	memory func() size.Bytes
	close  func()
}

// ours runs the filters as the server does, adjusting in the background.
func ours(b *testing.B, dir string, policy elastic.Policy, bits int, warm bool) contestant {
	o := testOptions
	o.FilterPolicy, o.FilterMemory, o.Cache, o.directReads = policy, size.Bytes(benchScripts*bits/8+1000), coldCache, !warm
	if warm {
		o.Cache = warmCache
	}
	s, err := Open(dir, nil, o)
	check(b, err)
	s.filters.Fill(b.Context())
	ctx, cancel := context.WithCancel(b.Context())
	done, snap := make(chan struct{}), s.Snapshot()
	go func() {
		defer close(done)
		s.filters.Run(ctx)
	}()
	return contestant{
		lookUp: func(id shortid.ScriptID) { check(b, scriptPostings.eachFiltered(snap, id[:], 0, nil)) },
		wasted: func() int64 { return s.FilterStats().Wasted },
		memory: func() size.Bytes { return s.FilterStats().Memory },
		close:  func() { cancel(); <-done; snap.Release(); s.Close() },
	}
}

func rocksDBs(b *testing.B, dir string, warm bool) contestant {
	rows, how := openRows(b, dir, warm), grocksdb.NewDefaultReadOptions()
	return contestant{
		lookUp: func(id shortid.ScriptID) {
			value, err := rows.GetPinned(how, id[:])
			check(b, err)
			value.Destroy()
		},
		wasted: rows.wasted, memory: func() size.Bytes { return benchScripts * 10 / 8 }, close: rows.Close,
	}
}

// run gives the share of lookups that were wasted reads, and lookups a second, once the filters have settled.
func (c contestant) run(w workload, seed uint64, segments, lookups int) (wasted, rate float64, memory size.Bytes) {
	defer c.close()
	next, move := w.new(rand.New(rand.NewPCG(seed, 7)), segments)
	ids := make([]shortid.ScriptID, lookups)
	phase := func() (float64, float64) {
		for i := range ids {
			ids[i] = next()
		}
		before, start := c.wasted(), time.Now()
		for _, id := range ids {
			c.lookUp(id)
		}
		return float64(c.wasted()-before) / float64(lookups), float64(lookups) / time.Since(start).Seconds()
	}
	if phase(); move != nil {
		move()
		phase()
	}
	wasted, rate = phase()
	return wasted, rate, c.memory()
}

// BenchmarkFilters prints the table of docs/filters.md, and draws its chart if $FILTER_CHART names a file.
func BenchmarkFilters(b *testing.B) {
	dir := b.TempDir()
	rowsDir, segments := buildHistories(b, dir), benchScripts/usualSegmentKeys+Shards/2
	type entrant struct {
		name  string
		start func(warm bool) contestant
	}
	entrants := []entrant{{"no filter", func(warm bool) contestant { return ours(b, dir, elastic.Off, 0, warm) }}}
	for _, bits := range []int{1, 2, 4} {
		for _, policy := range []elastic.Policy{elastic.Static, elastic.Elastic} {
			entrants = append(entrants, entrant{fmt.Sprintf("%s, %d", policy, bits), func(warm bool) contestant { return ours(b, dir, policy, bits, warm) }})
		}
	}
	entrants = append(entrants, entrant{"RocksDB, 10", func(warm bool) contestant { return rocksDBs(b, rowsDir, warm) }})

	bars := chart.Bars{Title: "Cold-cache lookups of unused scripts a second, as a multiple of no filter's", Series: []string{"static, 4", "elastic, 4", "RocksDB, 10"}}
	fmt.Print("\n| Load | Filter, bits a key | Wasted reads | Lookups a second, warm | Cold | Memory |\n|---|---|---|---|---|---|\n")
	for _, w := range workloads {
		cold := map[string]float64{}
		for _, e := range entrants {
			// Which few addresses a filter lets through is luck, so several sets are averaged.
			const sets = 6
			var wasted, warm float64
			var memory size.Bytes
			for seed := range uint64(sets) {
				share, rate, used := e.start(true).run(w, seed, segments, 100_000)
				wasted, warm, memory = wasted+share/sets, warm+1/rate/sets, used
			}
			lookups := int(min(100_000, 3000/max(wasted, 1e-9)))
			_, cold[e.name], _ = e.start(false).run(w, 0, segments, lookups)
			fmt.Printf("| %s | %s | %s%% | %s | %s | %s |\n", w.name, e.name, chart.Number(100*wasted), chart.Number(1/warm), chart.Number(cold[e.name]), memory)
		}
		group := chart.Group{Label: w.name}
		for _, name := range bars.Series {
			group.Values = append(group.Values, cold[name]/cold["no filter"])
		}
		bars.Groups = append(bars.Groups, group)
	}
	if file := os.Getenv("FILTER_CHART"); file != "" {
		check(b, os.WriteFile(file, bars.SVG(), 0o644))
	}
}
