package store

import "slices"

// family indexes the column families. Rows are grouped by how RocksDB sees
// them, not by meaning; docs/storage.md has their bytes. An index may lack one
// that a migration step adds or retires, or that belongs to an optional index.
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
	heightsFamily
	familyCount

	// This family and those after it each hold an optional index.
	firstOptionalFamily = heightsFamily
)

var familyNames = [familyCount]string{
	metaFamily:    "default",
	chainFamily:   "chain",
	txidsFamily:   "txids",
	historyFamily: "history",
	recentFamily:  "recent",
	coinsFamily:   "coins",
	filtersFamily: "filters",
	undoFamily:    "undo",
	heightsFamily: "heights",
}

// familyNamed gives the default family, and false, for a name that this build does not know.
func familyNamed(name string) (family, bool) {
	i := slices.Index(familyNames[:], name)
	return family(max(i, 0)), i >= 0
}

// filtered reports whether the family is read by an ID that is often absent,
// and so has a prefix extractor and a Bloom filter.
func (f family) filtered() bool { return f == recentFamily || f == coinsFamily }

// rebuildable reports whether the family's rows can be made again, so that losing them is no damage.
func (f family) rebuildable() bool { return f == filtersFamily || f >= firstOptionalFamily }

// familySet says yes or no for each family.
type familySet [familyCount]bool
