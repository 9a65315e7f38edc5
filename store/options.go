package store

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/store/elastic"
	"electrod/store/internal/rocks"
)

// Options are the resources that a Store may use.
type Options struct {
	Cache          size.Bytes // data, index and filter blocks of every family
	TxidCache      size.Bytes // in Go's heap
	WriteBuffers   size.Bytes // memtables of every family
	BackgroundJobs int
	OpenFiles      int // 0 for no limit

	FilterPolicy elastic.Policy // "" for off
	FilterMemory size.Bytes
	// SegmentKeys is how many scripts a new segment holds; 0 for the usual. Tests make it small.
	SegmentKeys int

	// Indexes adds (true) or drops (false) optional indexes. One that is not named stays as it
	// is, except that BlockHeights is added.
	Indexes map[OptionalIndex]bool

	// Log and Progress tell of recovery, migration and unreadable filters. Either may be nil.
	Log      *slog.Logger
	Progress *progress.Tracker

	directReads bool // past the kernel's cache, for the benchmark
	// Tests put these in place of the build's own.
	steps    []migrationStep
	optional []optionalIndex
}

func (o Options) withDefaults() Options {
	o.FilterPolicy = cmp.Or(o.FilterPolicy, elastic.Off)
	o.SegmentKeys = cmp.Or(o.SegmentKeys, usualSegmentKeys)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Progress = cmp.Or(o.Progress, new(progress.Tracker))
	if o.steps == nil {
		o.steps = migrationSteps
	}
	if o.optional == nil {
		o.optional = optionalIndexes
	}
	return o
}

const (
	bloomBitsPerKey = 10
	fileSize        = 128 * size.MiB
	// indexRestartInterval lets index entries share their keys' starts, which halves the index.
	indexRestartInterval = 8
	// tableFormat and xxh3Checksum are pinned to what RocksDB 7.8 reads, so that
	// an index can move between RocksDB versions in both directions.
	tableFormat  = 5
	xxh3Checksum = 4
)

// newOptions builds RocksDB options for one family, which also serve for the
// database as a whole. They are set from text: every supported RocksDB takes the
// same names, and grocksdb frees a prefix extractor twice if given one directly.
//
// RocksDB's own log gets only its header. Debian builds RocksDB with assertions,
// and one of them aborts the process when that log meets a full disk.
func newOptions(f family, o Options, cache *grocksdb.Cache) (*grocksdb.Options, error) {
	return tableShapes[f].newOptions(o, cache)
}

func (shape tableShape) newOptions(o Options, cache *grocksdb.Cache) (*grocksdb.Options, error) {
	settings := []string{
		fmt.Sprintf("max_background_jobs=%d", o.BackgroundJobs),
		fmt.Sprintf("db_write_buffer_size=%d", o.WriteBuffers),
		fmt.Sprintf("write_buffer_size=%d", o.WriteBuffers/2),
		fmt.Sprintf("arena_block_size=%d", 256*size.KiB),
		fmt.Sprintf("max_total_wal_size=%d", min(o.WriteBuffers, 64*size.MiB)),
		fmt.Sprintf("target_file_size_base=%d", fileSize),
		fmt.Sprintf("bytes_per_sync=%d", size.MiB),
		fmt.Sprintf("max_open_files=%d", cmp.Or(o.OpenFiles, -1)),
		fmt.Sprintf("use_direct_reads=%t", o.directReads),
		"level_compaction_dynamic_level_bytes=true",
		"compression=kNoCompression",
		"info_log_level=HEADER_LEVEL",
		"keep_log_file_num=1",
		"stats_dump_period_sec=0",
		"max_file_opening_threads=2",
		"allow_fallocate=false",
		"skip_stats_update_on_db_open=true",
	}

	table := grocksdb.NewDefaultBlockBasedTableOptions()
	defer table.Destroy()
	table.SetFormatVersion(tableFormat)
	table.SetChecksum(xxh3Checksum)
	table.SetBlockCache(cache)
	table.SetBlockSize(int(cmp.Or(shape.blockSize, 4*size.KiB)))
	// Mainnet's index and filter blocks pass 200 MB, so they are partitioned and charged to the cache.
	table.SetIndexBlockRestartInterval(indexRestartInterval)
	table.SetIndexType(grocksdb.KTwoLevelIndexSearchIndexType)
	table.SetCacheIndexAndFilterBlocks(true)
	table.SetCacheIndexAndFilterBlocksWithHighPriority(true)
	table.SetPinTopLevelIndexAndFilter(true)
	if shape.prefix > 0 {
		table.SetFilterPolicy(grocksdb.NewBloomFilterFull(bloomBitsPerKey))
		table.SetPartitionFilters(true)
		table.SetWholeKeyFiltering(false) // a key that is read whole is exactly its prefix
		settings = append(settings,
			"memtable_prefix_bloom_size_ratio=0.02",
			fmt.Sprintf("prefix_extractor=fixed:%d", shape.prefix),
			fmt.Sprintf("optimize_filters_for_hits=%t", shape.mostlyFound),
		)
	}

	base := grocksdb.NewDefaultOptions()
	defer base.Destroy()
	base.SetBlockBasedTableFactory(table)
	opts, err := grocksdb.GetOptionsFromString(base, strings.Join(settings, ";"))
	return opts, rocks.Classify(err)
}

// DataDir is the directory that holds the index, and the databases beside it.
func (s *Store) DataDir() string { return s.dataDir }

// SideOptions are for a small database beside the index, which shares its cache and must be closed before it.
// openFiles is 0 for no limit.
func (s *Store) SideOptions(writeBuffers size.Bytes, openFiles int) (*grocksdb.Options, error) {
	return newOptions(metaFamily, Options{WriteBuffers: writeBuffers, BackgroundJobs: 1, OpenFiles: openFiles}, s.cache)
}
