package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/silent"
	"electrod/store/internal/page"
)

// Tweaks is the optional index that silent payments are scanned for in.
const Tweaks OptionalIndex = "tweaks"

// tweaksIndex is filled by AddTweaks, since a tweak needs the scripts that a block spends, which only the node has.
var tweaksIndex = optionalIndex{
	family:  tweaksFamily,
	version: 1,
	remove:  func(b batch, id chain.BlockID) { b.delete(tweaksFamily, heightRow(id.Height)) },
}

// TweakRow is a transaction that may be a silent payment.
type TweakRow struct {
	Pos int // in its block
	silent.Row
}

// TweaksHeight is the last block whose tweaks are there. It reports false if there is no such index.
func (s *Snapshot) TweaksHeight() (chain.Height, bool) {
	covered := s.covered[tweaksFamily]
	if covered == nil {
		return 0, false
	}
	return covered.Height, true
}

// errRaced means that a rollback came between the reading of blocks and the commit.
var errRaced = errors.New("the tweaks are out of date")

// AddTweaks extends the index from where a snapshot has it, up to a height. Blocks that are not in rows have none.
// It does nothing if a rollback, or another call, has come between.
func (s *Store) AddTweaks(from *Snapshot, last chain.Height, rows map[chain.Height][]TweakRow) error {
	hash, err := from.BlockHash(last)
	if err != nil {
		return err
	}
	b := s.newBatch()
	defer b.destroy()
	for height, its := range rows {
		if len(its) > 0 {
			b.put(tweaksFamily, heightRow(height), encodeTweaks(its))
		}
	}
	err = s.commit(b, unsynced, func(_ *Snapshot, next *contents) error {
		if next.rollbacks != from.rollbacks || next.covered[tweaksFamily] != from.covered[tweaksFamily] {
			return errRaced
		}
		tweaksIndex.cover(b, next, chain.BlockID{Height: last, Hash: hash})
		return nil
	})
	if errors.Is(err, errRaced) {
		return nil
	}
	return err
}

func encodeTweaks(rows []TweakRow) (value []byte) {
	previous := 0
	for _, row := range rows {
		value = binary.AppendUvarint(value, uint64(row.Pos-previous))
		previous = row.Pos
		value = append(value, row.Tweak[:]...)
		value = binary.AppendUvarint(value, uint64(len(row.Hints)))
		for _, hint := range row.Hints {
			value = append(value, hint[:]...)
		}
	}
	return value
}

func decodeTweaks(value []byte) (rows []TweakRow, ok bool) {
	var row TweakRow
	hints := make([]silent.Hint, 0, len(value)/len(row.Tweak))
	for len(value) > 0 {
		step, n := binary.Uvarint(value)
		if n <= 0 || len(value) < n+len(row.Tweak) {
			return nil, false
		}
		row.Pos += int(step)
		value = value[n+copy(row.Tweak[:], value[n:]):]
		count, n := binary.Uvarint(value)
		if n <= 0 || count > uint64((len(value)-n)/len(silent.Hint{})) {
			return nil, false
		}
		value = value[n:]
		first := len(hints)
		for range count {
			hints = append(hints, silent.Hint(value))
			value = value[len(silent.Hint{}):]
		}
		row.Hints = hints[first:]
		rows = append(rows, row)
	}
	return rows, true
}

// TweaksOf visits the blocks from one height through another that have rows, for as long as visit wants more.
func (s *Snapshot) TweaksOf(first, last chain.Height, visit func(chain.Height, []TweakRow) (more bool)) error {
	covered, exists := s.TweaksHeight()
	if !exists || last > covered {
		return fmt.Errorf("%w: %s", ErrNotIndexed, Tweaks)
	}
	return s.scan(tweaksFamily, s.uncached, heightRow(first), func(key, value []byte) (bool, error) {
		rows, ok := decodeTweaks(value)
		if !ok || len(key) != 4 {
			return false, damaged("a row of tweaks is malformed")
		}
		height := chain.Height(binary.BigEndian.Uint32(key))
		return height <= last && visit(height, rows), nil
	})
}

// checkTweaks reads one part of the tweaks, if there are any.
func (c *checker) checkTweaks(part int) error {
	covered, exists := c.TweaksHeight()
	from, to := c.blocks.part(part)
	if !exists || from > covered || from >= to {
		return nil
	}
	var wrong error
	err := c.TweaksOf(from, min(to-1, covered), func(height chain.Height, rows []TweakRow) bool {
		count := int(c.blocks[height+1] - c.blocks[height])
		previous := 0 // a coinbase has no tweak
		for _, row := range rows {
			if row.Pos <= previous || row.Pos >= count || len(row.Hints) == 0 {
				wrong = damaged("the tweaks of block %d do not fit its transactions", height)
			}
			previous = row.Pos
		}
		return wrong == nil && c.ctx.Err() == nil
	})
	return cmp.Or(err, wrong, c.ctx.Err())
}

// SpendsFrom reports whether the transaction at a position in a block spends a coin of a script.
func (s *Snapshot) SpendsFrom(height chain.Height, pos int, script shortid.ScriptID) (spends bool, err error) {
	num := s.blocks[height] + chain.TxNum(pos)
	block := numRange{s.blocks[height], s.blocks[height+1]}
	err = scriptPostings.each(s, shortid.ToWords(script), block, func(e page.Entry) error {
		spends = spends || (e.Num() == num && Role(e.Flags())&Spends != 0)
		return nil
	})
	return spends, err
}
