package store

import (
	"path/filepath"
	"slices"
	"strconv"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

// RocksDBVersion is that of the library in use.
func RocksDBVersion() string { return rocks.Version() }

// database owns the RocksDB handles, none of which Go's collector would free.
type database struct {
	db       *grocksdb.DB
	cache    *grocksdb.Cache
	options  [familyCount]*grocksdb.Options
	families [familyCount]*grocksdb.ColumnFamilyHandle // nil for one that the index lacks
	unknown  []*grocksdb.ColumnFamilyHandle            // a later build's, which RocksDB wants open
	coldness coldness

	foldedRows *foldedRows
}

type openMode int

const (
	create openMode = iota
	readWrite
	readOnly    // changes no file
	withoutLogs // likewise, and reads the tables alone
	metaOnly    // changes no file, and opens the default family alone
)

func (m openMode) writes() bool { return m == create || m == readWrite }

func openDatabase(dir string, o Options, mode openMode) (*database, error) {
	if mode.writes() {
		if err := disk.Need(filepath.Dir(dir), rocks.Reserve); err != nil {
			return nil, err
		}
	}
	d := &database{cache: grocksdb.NewLRUCache(uint64(o.Cache)), foldedRows: new(foldedRows)}
	if err := d.open(dir, o, mode); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *database) open(dir string, o Options, mode openMode) (err error) {
	for f := range familyCount {
		d.options[f], err = newOptions(f, o, d.cache)
		if err != nil {
			return err
		}
	}
	if mode.writes() {
		for _, p := range allPostings {
			d.options[p.recent].SetCompactionFilter(d.foldedRows)
		}
	}
	opts := d.options[metaFamily]
	opts.SetAtomicFlush(true) // so that the tables hold a whole state even without the logs
	opts.SetCreateIfMissing(mode == create)
	opts.SetCreateIfMissingColumnFamilies(mode == create)
	if mode == withoutLogs {
		opts.SetWalDir(filepath.Dir(dir)) // where there are none
	}

	names, err := familiesToOpen(dir, opts, mode)
	if err != nil {
		return rocks.ClassifyOpen(err)
	}
	options := make([]*grocksdb.Options, len(names))
	for i, name := range names {
		f, _ := familyNamed(name)
		options[i] = d.options[f]
	}
	var handles []*grocksdb.ColumnFamilyHandle
	if mode.writes() {
		d.db, handles, err = grocksdb.OpenDbColumnFamilies(opts, dir, names, options)
	} else {
		d.db, handles, err = grocksdb.OpenDbForReadOnlyColumnFamilies(opts, dir, names, options, false)
	}
	if err != nil {
		return rocks.ClassifyOpen(err)
	}
	for i, name := range names {
		if f, ok := familyNamed(name); ok {
			d.families[f] = handles[i]
		} else {
			d.unknown = append(d.unknown, handles[i])
		}
	}
	return nil
}

func familiesToOpen(dir string, opts *grocksdb.Options, mode openMode) ([]string, error) {
	switch mode {
	case create:
		return newFamilyNames(), nil
	case metaOnly:
		return []string{familyNames[metaFamily]}, nil
	}
	names, err := grocksdb.ListColumnFamilies(opts, dir)
	if mode.writes() {
		return names, err
	}
	isUnknown := func(name string) bool { return !slices.Contains(familyNames[:], name) }
	return slices.DeleteFunc(names, isUnknown), err
}

// newFamilyNames are those that a new index starts with.
func newFamilyNames() (names []string) {
	retired := retiredBy(migrationSteps)
	for f := range firstOptionalFamily {
		if !retired[f] {
			names = append(names, familyNames[f])
		}
	}
	return names
}

// close frees each handle before the one it depends on.
func (d *database) close() {
	if d.db != nil {
		for _, handle := range d.handles() {
			handle.Destroy()
		}
		d.db.Close()
	}
	for _, o := range d.options {
		if o != nil {
			o.Destroy()
		}
	}
	d.cache.Destroy()
}

// handles lists every family that is open.
func (d *database) handles() []*grocksdb.ColumnFamilyHandle {
	isAbsent := func(handle *grocksdb.ColumnFamilyHandle) bool { return handle == nil }
	return slices.DeleteFunc(slices.Concat(d.families[:], d.unknown), isAbsent)
}

func (d *database) has(f family) bool { return d.families[f] != nil }

// familySize is that of a family's table files, without any that only a reader still holds.
func (d *database) familySize(f family) size.Bytes {
	text := d.db.GetPropertyCF("rocksdb.live-sst-files-size", d.families[f])
	total, _ := strconv.ParseInt(text, 10, 64) // 0 if RocksDB cannot say
	return size.Bytes(total)
}

// dropFamily removes a family, if it is there, with all its rows. Nothing may be using it.
func (d *database) dropFamily(f family) error {
	if !d.has(f) {
		return nil
	}
	if err := d.db.DropColumnFamily(d.families[f]); err != nil {
		return rocks.Classify(err)
	}
	d.families[f].Destroy()
	d.families[f] = nil
	return nil
}

// emptyFamily makes a family, in place of any that is there. Nothing may be using that.
func (d *database) emptyFamily(f family) error {
	if err := d.dropFamily(f); err != nil {
		return err
	}
	handle, err := d.db.CreateColumnFamily(d.options[f], familyNames[f])
	if err != nil {
		return rocks.Classify(err)
	}
	d.families[f] = handle
	return nil
}
