package store

import (
	"slices"

	"electrod/internal/shortid"
	"electrod/internal/size"
)

// family indexes the column families. Rows are grouped by how RocksDB sees
// them, not by meaning; docs/storage.md has their bytes. An index may lack one
// that a migration step adds or retires, or that belongs to an optional index.
type family int

const (
	metaFamily family = iota
	headersFamily
	txsFamily
	pagesFamily
	recentFamily
	recentTxidsFamily
	outpointsFamily
	unspentFamily
	undoFamily

	// Only format 1 has these.
	chainFamily
	txidsFamily
	historyFamily
	coinsFamily
	filtersFamily

	heightsFamily
	tweaksFamily
	familyCount

	// This family and those after it each hold an optional index.
	firstOptionalFamily = heightsFamily
)

var familyNames = [familyCount]string{
	metaFamily:        "default",
	headersFamily:     "headers",
	txsFamily:         "txs",
	pagesFamily:       "pages",
	recentFamily:      "recent",
	recentTxidsFamily: "recent_txids",
	outpointsFamily:   "outpoints",
	unspentFamily:     "unspent",
	undoFamily:        "undo",
	chainFamily:       "chain",
	txidsFamily:       "txids",
	historyFamily:     "history",
	coinsFamily:       "coins",
	filtersFamily:     "filters",
	heightsFamily:     "heights",
	tweaksFamily:      "tweaks",
}

// familyNamed gives the default family, and false, for a name that this build does not know.
func familyNamed(name string) (family, bool) {
	i := slices.Index(familyNames[:], name)
	return family(max(i, 0)), i >= 0
}

// tableShape is how a family's table files are made. The zero value has small blocks and no filter.
type tableShape struct {
	// blockSize is what one read takes. Large blocks make an index that stays in memory.
	blockSize size.Bytes
	// prefix is the length of an ID that is often absent, and so has a Bloom filter.
	prefix int
	// mostlyFound leaves the filter out of the bottom level, where it would cost a read and save none.
	mostlyFound bool
}

var tableShapes = [familyCount]tableShape{
	txsFamily:         {blockSize: 16 * size.KiB},
	pagesFamily:       {blockSize: 16 * size.KiB},
	tweaksFamily:      {blockSize: 64 * size.KiB},
	recentFamily:      {prefix: shortid.Size},
	recentTxidsFamily: {prefix: shortid.TxPrefixSize},
	outpointsFamily:   {blockSize: 8 * size.KiB, prefix: shortid.Size, mostlyFound: true},
	unspentFamily:     {blockSize: 8 * size.KiB, prefix: shortid.Size},
}

// rebuildable reports whether losing the family's rows is no damage.
func (f family) rebuildable() bool { return f == filtersFamily || f >= firstOptionalFamily }

// familySet says yes or no for each family.
type familySet [familyCount]bool
