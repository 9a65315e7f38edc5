package store

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// FormatVersion is the layout of rows and files that this build writes.
const FormatVersion uint32 = 1

var (
	formatKey   = []byte("format")
	genesisKey  = []byte("genesis")
	hashKeyKey  = []byte("key")
	stateKey    = []byte("state")
	progressKey = []byte("sync")
)

// Each index records its own version and the height it covers, so that another
// can be added, and caught up, without touching these.
var indexNames = []string{"history", "coins", "txids"}

const indexVersion uint32 = 1

func indexKey(name string) []byte { return []byte("index/" + name) }

// Tip is the last block in the index.
type Tip struct {
	Height chain.Height
	Hash   chain.BlockHash
	Next   chain.TxNum // the number that the next transaction will get
}

// state is committed together with the rows it describes.
type state struct {
	Tip      Tip
	Sealed   chain.Height // no page holds an entry from a later block
	UndoFrom chain.Height // blocks from here to the tip have undo records
	Folded   chain.Height // no live row is left from this block or an earlier one; below Sealed during a sweep
	Sweep    uint8        // the first shard that the sweep has not finished
}

// identity never changes.
type identity struct {
	Genesis chain.BlockHash
	Key     shortid.Key
}

// putFixed writes a struct of fixed-size fields, big-endian.
func (b batch) putFixed(key []byte, value any) {
	row, err := binary.Append(nil, binary.BigEndian, value)
	if err != nil {
		panic(err) // a field of variable size
	}
	b.put(metaFamily, key, row)
}

func (r *reader) getFixed(key []byte, value any) error {
	return r.get(metaFamily, key, func(row []byte) error {
		if n, err := binary.Decode(row, binary.BigEndian, value); err != nil || n != len(row) {
			return damaged("the %q row is missing or has the wrong length", key)
		}
		return nil
	})
}

func (b batch) putIdentity(id identity) {
	b.putFixed(formatKey, FormatVersion)
	b.putFixed(genesisKey, id.Genesis)
	b.putFixed(hashKeyKey, id.Key)
}

type indexStatus struct {
	Version uint32
	Covered chain.Height
}

// putState records st. The indexes lag behind the chain rows until the first sync has built them.
func (b batch) putState(st state, progress []byte) {
	b.putFixed(stateKey, st)
	if progress != nil {
		b.put(metaFamily, progressKey, progress)
		return
	}
	for _, name := range indexNames {
		b.putFixed(indexKey(name), indexStatus{indexVersion, st.Tip.Height})
	}
}

// readIdentity refuses, before anything else is read, a format it does not know.
func (r *reader) readIdentity(dir string) (id identity, err error) {
	var format uint32
	if err := r.getFixed(formatKey, &format); err != nil {
		return id, err
	}
	if format != FormatVersion {
		return id, fmt.Errorf("%w: %s holds format %d and this build reads format %d; upgrade electrod", ErrFormat, dir, format, FormatVersion)
	}
	for _, name := range indexNames {
		var status indexStatus
		if err := r.getFixed(indexKey(name), &status); err != nil {
			return id, err
		}
		if status.Version != indexVersion {
			return id, fmt.Errorf("%w: %s holds version %d of the %s index; upgrade electrod", ErrFormat, dir, status.Version, name)
		}
	}
	if err := r.getFixed(genesisKey, &id.Genesis); err != nil {
		return id, err
	}
	err = r.getFixed(hashKeyKey, &id.Key)
	return id, err
}

func (r *reader) readProgress() (progress []byte, err error) {
	err = r.get(metaFamily, progressKey, func(row []byte) error {
		progress = bytes.Clone(row)
		return nil
	})
	return progress, err
}
