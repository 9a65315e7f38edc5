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
	"sync"
	"testing"
	"time"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chart"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// The benchmark is a 400th of mainnet just before a merge, with that share of the memory that 1 GiB gives.
const (
	benchScale   = 400
	baseScripts  = 1_500_000_000 / benchScale
	youngScripts = baseScripts / 8
	filterMemory = 128 * size.MiB / benchScale
	benchCache   = 180 * size.MiB / benchScale
	tierNumbers  = 1 << 30
)

func randomID(r *rand.Rand) (id shortid.ScriptID) {
	binary.BigEndian.PutUint64(id[:], r.Uint64())
	binary.BigEndian.PutUint32(id[7:], r.Uint32())
	return id
}

// benchTiers are random scripts, in order, for each tier.
type benchTiers [pagedTiers][]shortid.ScriptID

func newBenchTiers() (tiers benchTiers) {
	r := rand.New(rand.NewPCG(1, 0))
	for level, count := range []int{baseScripts, youngScripts} {
		for range count {
			tiers[level] = append(tiers[level], randomID(r))
		}
		slices.SortFunc(tiers[level], func(x, y shortid.ScriptID) int { return bytes.Compare(x[:], y[:]) })
	}
	return tiers
}

// benchEntries gives a script four.
func benchEntries(level tierLevel, id shortid.ScriptID) (entries []page.Entry) {
	for i := range chain.TxNum(4) {
		entries = append(entries, page.NewEntry(chain.TxNum(level)*tierNumbers+chain.TxNum(id[9])<<20+i<<19, 1))
	}
	return entries
}

func (tiers benchTiers) writePages(b *testing.B) (dir string) {
	dir = b.TempDir()
	genesis, err := chain.Regtest.Genesis()
	check(b, err)
	s, err := Open(dir, genesis, testOptions)
	check(b, err)
	defer s.Close()
	var shards [Shards]shardTiers
	for level := range pagedTiers {
		ids := tiers[level]
		for shard := range Shards {
			w := s.newPageWriter(scriptPostings)
			if level == youngTier {
				w.segments = &segmentWriter{limit: usualSegmentKeys}
			}
			for ; len(ids) > 0 && shardOfKey(ids[0][:]) == shard; ids = ids[1:] {
				for _, e := range benchEntries(level, ids[0]) {
					check(b, w.add(shortid.ToWords(ids[0]), e))
				}
			}
			shards[shard][level].End = chain.TxNum(level+1) * tierNumbers
			shards[shard][level].Tables[scriptsKind], err = w.ingest()
			check(b, err)
		}
	}
	check(b, s.change(durable, func(_ *Snapshot, _ batch, next *contents) error {
		next.editTiers().shards = shards
		return nil
	}))
	return dir
}

// rowOptions are for RocksDB's own filter, which needs a row for each script. At 1 bit a key, its least, all of
// it is held in a little more than filterMemory. At 10 bits it is read through a cache that is that much larger.
func rowOptions(bits float64) *grocksdb.Options {
	table := grocksdb.NewDefaultBlockBasedTableOptions()
	table.SetFilterPolicy(grocksdb.NewBloomFilterFull(bits))
	cache := benchCache
	if bits > 1 {
		cache += filterMemory
		table.SetIndexType(grocksdb.KTwoLevelIndexSearchIndexType)
		table.SetPartitionFilters(true)
		table.SetCacheIndexAndFilterBlocks(true)
		table.SetCacheIndexAndFilterBlocksWithHighPriority(true)
		table.SetPinTopLevelIndexAndFilter(true)
	}
	table.SetBlockCache(grocksdb.NewLRUCache(uint64(cache)))
	o := grocksdb.NewDefaultOptions()
	o.SetBlockBasedTableFactory(table)
	o.SetCreateIfMissing(true)
	o.SetCompression(grocksdb.NoCompression)
	o.SetUseDirectReads(true)
	return o
}

// writeRows keys each row by its tier and its script, since a history needs both tiers' rows.
func (tiers benchTiers) writeRows(b *testing.B, bits float64) (dir string) {
	dir = b.TempDir()
	db, err := grocksdb.OpenDb(rowOptions(bits), dir)
	check(b, err)
	defer db.Close()
	file := filepath.Join(b.TempDir(), "rows.sst")
	table := grocksdb.NewSSTFileWriter(grocksdb.NewDefaultEnvOptions(), rowOptions(bits))
	check(b, table.Open(file))
	for level := range pagedTiers {
		for _, id := range tiers[level] {
			var list page.List
			var previous chain.TxNum
			for _, e := range benchEntries(level, id) {
				list = list.Append(previous, e)
				previous = e.Num()
			}
			check(b, table.Put(append([]byte{byte(level)}, id[:]...), list))
		}
	}
	check(b, table.Finish())
	check(b, db.IngestExternalFile([]string{file}, grocksdb.NewDefaultIngestExternalFileOptions()))
	return dir
}

// A workload gives the scripts that are looked up before the measuring, and during it.
type workload struct {
	name          string
	settle, timed []shortid.ScriptID
}

// draw picks from a new set of unused scripts, by the weight of their rank.
func draw(r *rand.Rand, scripts, lookups int, weight func(rank float64) float64) (picks []shortid.ScriptID) {
	ids := make([]shortid.ScriptID, scripts)
	sums := make([]float64, scripts+1)
	for i := range ids {
		ids[i] = randomID(r)
		sums[i+1] = sums[i] + weight(float64(i+1))
	}
	for range lookups {
		picks = append(picks, ids[sort.SearchFloat64s(sums[1:], r.Float64()*sums[scripts])])
	}
	return picks
}

func (tiers benchTiers) workloads() []workload {
	const lookups = 20_000
	r := rand.New(rand.NewPCG(2, 0))
	var wallet []shortid.ScriptID
	for range 1000 {
		wallet = append(wallet, randomID(r))
		for range 3 {
			wallet = append(wallet, tiers[baseTier][r.IntN(baseScripts)])
		}
	}
	even := func(float64) float64 { return 1 }
	polling := draw(r, 200, 2*lookups, even)
	earlier := draw(r, 200, lookups, even)
	zipf := draw(r, 6000, 2*lookups, func(rank float64) float64 { return math.Pow(rank, -0.99) })
	return []workload{
		{"A wallet subscribes once", nil, wallet},
		{"Polling", polling[:lookups], polling[lookups:]},
		{"Polling, just after the addresses change", earlier, polling[lookups:]},
		{"Zipf 0.99", zipf[:lookups], zipf[lookups:]},
	}
}

// A contestant looks a script up, and says whether it is used.
type contestant func(shortid.ScriptID) bool

// ours runs the filters as the server does, and returns once the young tier's are loaded.
func ours(b *testing.B, dir string, policy elastic.Policy) (lookUp contestant, stop func()) {
	o := testOptions
	o.FilterPolicy = policy
	o.FilterMemory = filterMemory
	o.Cache = benchCache
	o.directReads = true
	if policy == elastic.Off {
		o.Cache += filterMemory
	}
	s, err := Open(dir, nil, o)
	check(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	for table, share := range s.filters.divideMemory() {
		table.Fill(ctx, share)
	}
	var adjuster sync.WaitGroup
	adjuster.Go(func() { s.filters.young.Run(ctx) })
	lookUp = func(id shortid.ScriptID) bool {
		found := func(page.Entry) error { return errEnough }
		err := scriptPostings.each(s.current, shortid.ToWords(id), numRange{0, tierNumbers}, found)
		youngErr := scriptPostings.each(s.current, shortid.ToWords(id), numRange{tierNumbers, 2 * tierNumbers}, found)
		if err := errors.Join(err, youngErr); err != nil && !errors.Is(err, errEnough) {
			b.Fatal(err)
		}
		return err != nil || youngErr != nil
	}
	return lookUp, func() {
		cancel()
		adjuster.Wait()
		s.Close()
	}
}

// withExactCache remembers as many absent IDs as filterMemory holds at 16 bytes each.
func withExactCache(lookUp contestant) contestant {
	absent := map[shortid.ScriptID]bool{}
	return func(id shortid.ScriptID) bool {
		if absent[id] {
			return false
		}
		used := lookUp(id)
		if !used && len(absent) < int(filterMemory)/16 {
			absent[id] = true
		}
		return used
	}
}

func rocksDBs(b *testing.B, dir string, bits float64) (lookUp contestant, stop func()) {
	db, err := grocksdb.OpenDb(rowOptions(bits), dir)
	check(b, err)
	how := grocksdb.NewDefaultReadOptions()
	return func(id shortid.ScriptID) (used bool) {
		for level := range pagedTiers {
			value, err := db.GetPinned(how, append([]byte{byte(level)}, id[:]...))
			check(b, err)
			used = used || value.Data() != nil
			value.Destroy()
		}
		return used
	}, db.Close
}

// run gives the reads for each lookup, and lookups a second.
func (lookUp contestant) run(b *testing.B, w workload) (reads, rate float64) {
	for _, id := range w.settle {
		lookUp(id)
	}
	_, before := processTraffic(b)
	start := time.Now()
	for _, id := range w.timed {
		lookUp(id)
	}
	took := time.Since(start)
	_, after := processTraffic(b)
	return float64(after-before) / float64(len(w.timed)), float64(len(w.timed)) / took.Seconds()
}

// BenchmarkFilters prints the table of docs/filters.md, and draws its chart if $FILTER_CHART names a file.
func BenchmarkFilters(b *testing.B) {
	tiers := newBenchTiers()
	pages, oneBit, tenBits := tiers.writePages(b), tiers.writeRows(b, 1), tiers.writeRows(b, 10)
	entrants := []struct {
		name  string
		start func() (contestant, func())
	}{
		{"none", func() (contestant, func()) { return ours(b, pages, elastic.Off) }},
		{"elastic", func() (contestant, func()) { return ours(b, pages, elastic.Elastic) }},
		{"static", func() (contestant, func()) { return ours(b, pages, elastic.Static) }},
		{"RocksDB, 1 bit", func() (contestant, func()) { return rocksDBs(b, oneBit, 1) }},
		{"RocksDB, 10 bits", func() (contestant, func()) { return rocksDBs(b, tenBits, 10) }},
		{"exact cache", func() (contestant, func()) {
			lookUp, stop := ours(b, pages, elastic.Off)
			return withExactCache(lookUp), stop
		}},
	}
	bars := chart.Bars{Title: "Cold lookups a second, as a multiple of no filter's"}
	heading := "\n| Reads for 100 lookups (lookups a second) |"
	for _, e := range entrants {
		heading += " " + e.name + " |"
	}
	for _, e := range entrants[1:] {
		bars.Series = append(bars.Series, e.name)
	}
	fmt.Printf("%s\n|%s\n", heading, strings.Repeat("---|", 1+len(entrants)))
	for _, w := range tiers.workloads() {
		var rates []float64
		fmt.Printf("| %s |", w.name)
		for _, e := range entrants {
			lookUp, stop := e.start()
			reads, rate := lookUp.run(b, w)
			stop()
			fmt.Printf(" %.1f (%s) |", 100*reads, chart.Number(rate))
			rates = append(rates, rate)
		}
		fmt.Println()
		group := chart.Group{Label: w.name}
		for _, rate := range rates[1:] {
			group.Values = append(group.Values, rate/rates[0])
		}
		bars.Groups = append(bars.Groups, group)
	}
	if file := os.Getenv("FILTER_CHART"); file != "" {
		check(b, os.WriteFile(file, bars.SVG(), 0o644))
	}
}
