package store

import (
	"cmp"
	"fmt"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store/elastic"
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

	directReads bool // past the kernel's cache, for the benchmark
}

// family indexes the column families. Rows are grouped by how RocksDB sees
// them, not by meaning; docs/storage.md has their bytes.
type family int

const (
	metaFamily family = iota
	chainFamily
	txidsFamily
	historyFamily
	recentFamily
	coinsFamily
	filtersFamily
	undoFamily
	familyCount
)

var familyNames = [familyCount]string{"default", "chain", "txids", "history", "recent", "coins", "filters", "undo"}

// filtered reports whether the family is read by an ID that is often absent,
// and so has a prefix extractor and a Bloom filter.
func (f family) filtered() bool { return f == recentFamily || f == coinsFamily }

const (
	bloomBitsPerKey = 10
	fileSize        = 128 * size.MiB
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
	text := fmt.Sprintf("max_background_jobs=%d;db_write_buffer_size=%d;write_buffer_size=%d;arena_block_size=%d;"+
		"max_total_wal_size=%d;target_file_size_base=%d;bytes_per_sync=%d;"+
		"level_compaction_dynamic_level_bytes=true;compression=kNoCompression;"+
		"info_log_level=HEADER_LEVEL;keep_log_file_num=1;stats_dump_period_sec=0;max_file_opening_threads=2;"+
		"max_open_files=%d;allow_fallocate=false;skip_stats_update_on_db_open=true",
		o.BackgroundJobs, o.WriteBuffers, o.WriteBuffers/2, 256*size.KiB,
		min(o.WriteBuffers, 64*size.MiB), fileSize, size.MiB, cmp.Or(o.OpenFiles, -1))

	if o.directReads {
		text += ";use_direct_reads=true"
	}

	table := grocksdb.NewDefaultBlockBasedTableOptions()
	defer table.Destroy()
	table.SetFormatVersion(tableFormat)
	table.SetChecksum(xxh3Checksum)
	table.SetBlockCache(cache)
	// Mainnet's index and filter blocks pass 1 GB, so they are partitioned and charged to the cache.
	table.SetIndexType(grocksdb.KTwoLevelIndexSearchIndexType)
	table.SetCacheIndexAndFilterBlocks(true)
	table.SetCacheIndexAndFilterBlocksWithHighPriority(true)
	table.SetPinTopLevelIndexAndFilter(true)
	if f.filtered() {
		table.SetFilterPolicy(grocksdb.NewBloomFilterFull(bloomBitsPerKey))
		table.SetPartitionFilters(true)
		table.SetWholeKeyFiltering(false) // a key that is read whole is exactly its prefix
		text += fmt.Sprintf(";memtable_prefix_bloom_size_ratio=0.02;prefix_extractor=fixed:%d", shortid.Size)
	}

	base := grocksdb.NewDefaultOptions()
	defer base.Destroy()
	base.SetBlockBasedTableFactory(table)
	opts, err := grocksdb.GetOptionsFromString(base, text)
	return opts, classify(err)
}
