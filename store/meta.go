package store

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// FormatVersion is the layout of rows and files that this build writes.
const FormatVersion uint32 = 2

var (
	formatKey      = []byte("format")
	migrationKey   = []byte("migration")
	genesisKey     = []byte("genesis")
	hashKeyKey     = []byte("key")
	stateKey       = []byte("tip")
	tiersKey       = []byte("tiers")
	resumeStateKey = []byte("sync")
)

// Tip is the last block in the index.
type Tip struct {
	Height chain.Height
	Hash   chain.BlockHash
	Next   chain.TxNum // the number that the next transaction will get
}

// state is committed together with the rows it describes.
type state struct {
	Tip       Tip
	UndoFrom  chain.Height // blocks from here to the tip have undo records
	Reclaimed chain.TxNum  // the recent rows below this number have left the disk
}

func (r *reader) readState(format uint32) (st state, err error) {
	if format == 1 {
		old, err := r.readFormat1State()
		return state{Tip: old.Tip, UndoFrom: old.UndoFrom}, err
	}
	err = r.getFixed(stateKey, &st)
	return st, err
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

func decodeFixed(row []byte, value any) (ok bool) {
	n, err := binary.Decode(row, binary.BigEndian, value)
	return err == nil && n == len(row)
}

func (r *reader) getFixed(key []byte, value any) error {
	return r.get(metaFamily, key, func(row []byte) error {
		if !decodeFixed(row, value) {
			return damaged("the %q row is missing or has the wrong length", key)
		}
		return nil
	})
}

// getMeta copies a row of the default family. It gives nil if there is none.
func (r *reader) getMeta(key []byte) (value []byte, err error) {
	err = r.get(metaFamily, key, func(row []byte) error {
		value = bytes.Clone(row)
		return nil
	})
	return value, err
}

func (b batch) putIdentity(id identity) {
	b.putFixed(genesisKey, id.Genesis)
	b.putFixed(hashKeyKey, id.Key)
}

func (r *reader) readIdentity() (id identity, err error) {
	if err := r.getFixed(genesisKey, &id.Genesis); err != nil {
		return id, err
	}
	err = r.getFixed(hashKeyKey, &id.Key)
	return id, err
}

// CheckFormat refuses a format that is later than this build's. dir is what holds it.
func CheckFormat(dir string, format uint32) error {
	if format > FormatVersion {
		const text = "%w: %s holds format %d and this build reads format %d; upgrade electrod"
		return fmt.Errorf(text, ErrFormat, dir, format, FormatVersion)
	}
	return nil
}
