package store

import (
	"path/filepath"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/disk"
	"electrod/store/internal/rocksversion"
)

// RocksDBVersion is that of the library in use.
func RocksDBVersion() string { return rocksversion.String() }

// database owns the RocksDB handles, none of which Go's collector would free.
type database struct {
	db       *grocksdb.DB
	cache    *grocksdb.Cache
	options  [familyCount]*grocksdb.Options
	families []*grocksdb.ColumnFamilyHandle
}

type openMode int

const (
	readWrite    openMode = iota
	metaOnly              // reads the default family, and changes no file
	metaAndChain          // likewise, with the chain family
	readOnly              // likewise, with every family
	create
)

// lastFamilyRead has the modes that change no file.
var lastFamilyRead = map[openMode]family{metaOnly: metaFamily, metaAndChain: chainFamily, readOnly: familyCount - 1}

func openDatabase(dir string, o Options, mode openMode) (d *database, err error) {
	if mode == readWrite || mode == create {
		if err := disk.Need(filepath.Dir(dir), reserve); err != nil {
			return nil, err
		}
	}
	d = &database{cache: grocksdb.NewLRUCache(uint64(o.Cache))}
	for f := range familyCount {
		if d.options[f], err = newOptions(f, o, d.cache); err != nil {
			d.close()
			return nil, err
		}
	}
	opts := d.options[metaFamily]
	opts.SetCreateIfMissing(mode == create)
	opts.SetCreateIfMissingColumnFamilies(true) // a kill can fall between dropping filters and making it again
	if last, ok := lastFamilyRead[mode]; ok {
		d.db, d.families, err = grocksdb.OpenDbForReadOnlyColumnFamilies(opts, dir, familyNames[:last+1], d.options[:last+1], false)
	} else {
		d.db, d.families, err = grocksdb.OpenDbColumnFamilies(opts, dir, familyNames[:], d.options[:])
	}
	if err != nil {
		d.close()
		return nil, classify(err)
	}
	return d, nil
}

// close frees each handle before the one it depends on.
func (d *database) close() {
	if d.db != nil {
		for _, f := range d.families {
			f.Destroy()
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

// batch is a set of changes that takes effect whole or not at all.
type batch struct {
	*database
	rows *grocksdb.WriteBatch
}

func (d *database) newBatch() batch { return batch{d, grocksdb.NewWriteBatch()} }

func (b batch) put(f family, key, value []byte) { b.rows.PutCF(b.families[f], key, value) }
func (b batch) delete(f family, key []byte)     { b.rows.DeleteCF(b.families[f], key) }
func (b batch) destroy()                        { b.rows.Destroy() }

// durability says whether a write must outlast a power cut. One that need not is
// lost only together with all later ones, which leaves an earlier, whole state.
type durability bool

const (
	synced   durability = true
	unsynced durability = false
)

func (b batch) write(d durability) error {
	opts := newWriteOptions()
	defer opts.Destroy()
	opts.SetSync(bool(d))
	return outlastStall(b.db.Name(), func() error { return b.db.Write(opts, b.rows) })
}
