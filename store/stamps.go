package store

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/linxGnu/grocksdb"

	"electrod/store/internal/rocks"
)

// RocksDB does not notice a lost log or a MANIFEST that is cut short, and either can leave
// a family without some commits. So each commit leaves a stamp in the families that it touches:
// a row keyed by its number, put in place of the one before. A family that has missed a commit
// in between holds two stamps, and one that is ahead or behind holds another than the
// default family's stamp lists for it.

// commitNumber counts commits from 1.
type commitNumber uint64

// stampPrefix sorts after every other key. So a flushed table of the txs family
// overlaps no old runs, and iterators leave stamps out by an upper bound.
var stampPrefix = bytes.Repeat([]byte{0xff}, 24)

func stampKey(n commitNumber) []byte {
	return binary.BigEndian.AppendUint64(slices.Clone(stampPrefix), uint64(n))
}

// stamps has the last commit that touched each family, by name, including families that this build does not know.
type stamps map[string]commitNumber

func (s stamps) encode() []byte {
	var row []byte
	for _, name := range slices.Sorted(maps.Keys(s)) {
		row = append(row, byte(len(name)))
		row = append(row, name...)
		row = binary.BigEndian.AppendUint64(row, uint64(s[name]))
	}
	return row
}

func decodeStamps(row []byte) (stamps, error) {
	decoded := stamps{}
	for len(row) > 0 {
		nameEnd := 1 + int(row[0])
		if len(row) < nameEnd+8 {
			return nil, damaged("a malformed stamp")
		}
		decoded[string(row[1:nameEnd])] = commitNumber(binary.BigEndian.Uint64(row[nameEnd:]))
		row = row[nameEnd+8:]
	}
	return decoded, nil
}

// stamp makes b the commit that follows last. It returns the stamps as they are once b is written.
func (b batch) stamp(last stamps) stamps {
	number := last[familyNames[metaFamily]] + 1
	next := stamps{}
	maps.Copy(next, last)
	b.touched[metaFamily] = true
	for f, name := range familyNames {
		if !b.touched[f] {
			continue
		}
		next[name] = number
		if previous, ok := last[name]; ok {
			b.delete(family(f), stampKey(previous))
		}
		if family(f) != metaFamily {
			b.put(family(f), stampKey(number), []byte{1})
		}
	}
	b.put(metaFamily, stampKey(number), next.encode())
	return next
}

// readStamp gives a family's stamp and its value, or 0 if the family has none or is absent.
func (r *reader) readStamp(f family) (number commitNumber, value []byte, err error) {
	if !r.has(f) {
		return 0, nil, nil
	}
	unbounded := grocksdb.NewDefaultReadOptions()
	defer unbounded.Destroy()
	unbounded.SetTotalOrderSeek(true)
	unbounded.SetIgnoreRangeDeletions(true) // see newReadOptions
	it := r.db.NewIteratorCF(unbounded, r.families[f])
	defer it.Close()
	for it.Seek(stampPrefix); it.Valid(); it.Next() {
		key := it.Key().Data()
		if len(key) != len(stampPrefix)+8 {
			return 0, nil, damaged("a malformed stamp")
		}
		if number != 0 {
			return 0, nil, damaged("its %s family has lost what was written after commit %d", familyNames[f], number)
		}
		number = commitNumber(binary.BigEndian.Uint64(key[len(stampPrefix):]))
		value = bytes.Clone(it.Value().Data())
	}
	return number, value, rocks.Classify(it.Err())
}

// readStamps gives the stamps that the last commit left.
func (r *reader) readStamps() (stamps, error) {
	number, row, err := r.readStamp(metaFamily)
	if err != nil {
		return nil, err
	}
	if number == 0 {
		return nil, damaged("its default family has no stamp")
	}
	return decodeStamps(row)
}

// checkStamp makes sure that a family holds exactly the commits that touched it.
func (r *reader) checkStamp(f family, expected stamps) error {
	number, _, err := r.readStamp(f)
	if err != nil {
		return err
	}
	if name := familyNames[f]; number != expected[name] {
		return damaged("its %s family is at commit %d, and should be at %d", name, number, expected[name])
	}
	return nil
}
