package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// Format 1 has no stamps, and flushed its families one at a time. So an index that has
// ever lost a log may have them at different blocks, and only its rows can tell.

var format1Families = []family{chainFamily, txidsFamily, historyFamily, recentFamily, coinsFamily, undoFamily}

var format1StateKey = []byte("state")

type format1State struct {
	Tip       Tip
	Packed    chain.Height // no page holds an entry from a later block
	UndoFrom  chain.Height
	Folded    chain.Height // no recent row is left from this block or an earlier one; below Packed during a fold
	FoldShard uint8
}

func (r *reader) readFormat1State() (st format1State, err error) {
	err = r.getFixed(format1StateKey, &st)
	return st, err
}

// format1Snapshot reads the rows of format 1 during its migration.
type format1Snapshot struct {
	*Snapshot
	Packed, Folded chain.Height
}

func (s *Snapshot) asFormat1() (format1Snapshot, error) {
	st, err := s.readFormat1State()
	if err == nil && (st.Packed < 0 || st.Packed > s.Tip().Height) {
		err = damaged("its pages are said to end at block %d", st.Packed)
	}
	return format1Snapshot{s, st.Packed, st.Folded}, err
}

// Where format 1 has each kind of postings.
var (
	format1Pages = [postingsKinds]shardRows{
		scriptsKind: {historyFamily, "", shortid.Size},
		txidsKind:   {txidsFamily, "p", shortid.TxPrefixSize},
	}
	format1Recent = [postingsKinds]shardRows{
		scriptsKind: {recentFamily, "", shortid.Size},
		txidsKind:   {txidsFamily, "r", shortid.TxPrefixSize},
	}
)

// eachFormat1Page visits a shard's lists, a page at a time. A page of txids may run on from
// one shard into another, and is keyed by its end, so the first page beyond the shard is read too.
func (s format1Snapshot) eachFormat1Page(p *postings, shard int, visit func(*page.Lists) error) error {
	rows := format1Pages[p.kind]
	tag := []byte(rows.tag)
	var whole, own page.Lists
	return s.scan(rows.family, s.readAhead, slices.Concat(tag, shardStart(shard)), func(key, value []byte) (bool, error) {
		lastID, ok := bytes.CutPrefix(key, tag)
		if !ok || len(lastID) == 0 {
			return false, nil
		}
		whole.Reset()
		if err := page.DecodeFormat1(p.layout, value, &whole); err != nil {
			return false, err
		}
		own.Reset()
		for i, id := range whole.IDs {
			if shardOf(elastic.Prefix(id.Hi)) == shard {
				own.Begin(id)
				own.Entries = append(own.Entries, whole.At(i)...)
			}
		}
		more := shardOfKey(lastID) == shard
		if len(own.IDs) == 0 {
			return more, nil
		}
		return more, visit(&own)
	})
}

// shareOfShard is how far into its shard an ID lies.
func shareOfShard(id shortid.Words) float64 { return float64(id.Hi<<ShardBits) / (1 << 64) }

// leaveFormat1 has b stamp the families, and write the rows that every later format has.
func (b batch) leaveFormat1(c *contents) {
	for _, name := range []string{"history", "coins", "txids"} {
		b.delete(metaFamily, []byte("index/"+name))
	}
	b.putFixed(stateKey, c.state)
	b.putFixed(tiersKey, &c.tiers.shards)
	b.touchAll()
}

func outOfStep(what string) error {
	return damaged("%s, as after the loss of a write-ahead log", what)
}

// checkFormat1Tip is the quick part of the check, which comes before anything is written.
func (r *reader) checkFormat1Tip() error {
	for _, f := range format1Families {
		if !r.has(f) {
			return damaged("its %s family is missing", familyNames[f])
		}
	}
	st, err := r.readFormat1State()
	if err != nil {
		return err
	}
	var lastHeader chain.BlockHash
	err = r.eachHeader(st.Tip.Height, 1, func(h *chain.Header, _ chain.TxNum) { lastHeader = h.Hash() })
	if err != nil {
		return err
	}
	if lastHeader != st.Tip.Hash {
		return outOfStep("the last header is not the tip's")
	}
	resumeState, err := r.getMeta(resumeStateKey)
	if err != nil {
		return err
	}
	if resumeState != nil {
		return r.checkFormat1FirstSync(resumeState)
	}
	if err := r.checkNoRows(undoFamily, undoKey(st.Tip.Height+1), "an undo record lies beyond the tip"); err != nil {
		return err
	}
	return r.checkFormat1Undo(st, 1)
}

// checkFormat1FirstSync makes sure that an unfinished first sync would not run over old rows.
func (r *reader) checkFormat1FirstSync(resumeState []byte) error {
	const building = 2 // the first stage that ingests histories and coins
	empty := []family{recentFamily, undoFamily}
	if resumeState[0] < building {
		empty = append(empty, historyFamily, coinsFamily)
	}
	for _, f := range empty {
		if err := r.checkNoRows(f, nil, "an unfinished first sync has rows from later on"); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) checkNoRows(f family, from []byte, problem string) error {
	return r.scan(f, r.uncached, from, func(_, _ []byte) (bool, error) { return false, outOfStep(problem) })
}

// checkFormat1Undo makes sure that the last blocks have their undo records and their recent rows.
// A block's rows in one family are lost together, so one stands for all.
func (r *reader) checkFormat1Undo(st format1State, blocks chain.Height) error {
	for height := max(st.UndoFrom, st.Tip.Height+1-blocks); height <= st.Tip.Height; height++ {
		effect, err := r.readUndo(height)
		if err != nil {
			return err
		}
		if height <= st.Packed || len(effect.Scripts) == 0 {
			continue
		}
		var key []byte
		err = r.eachHeader(height, 1, func(_ *chain.Header, first chain.TxNum) {
			key = page.AppendNum(effect.Scripts[0][:], first)
		})
		if err != nil {
			return err
		}
		found, err := r.holds(recentFamily, key)
		if err != nil {
			return err
		}
		if !found {
			return outOfStep("a block's history entries are missing")
		}
	}
	return nil
}

// checkFormat1Step reads the histories, coins and txids once, and compares them with each other.
// Its parts are the shards, and they carry the count of txids so far.
var checkFormat1Step = migrationStep{
	name:    "checking that its families stand at one block",
	parts:   Shards,
	run:     checkFormat1Shard,
	retires: []family{filtersFamily},
}

func checkFormat1Shard(ctx context.Context, p *migrationPart) error {
	if p.from.resumeState != nil {
		return nil
	}
	s, err := p.from.asFormat1()
	if err != nil {
		return err
	}
	if err := s.checkHistories(ctx, p); err != nil {
		return malformedIsDamage(err)
	}
	count, err := s.countTxids(ctx, p.number)
	if err != nil {
		return malformedIsDamage(err)
	}
	earlier, _ := binary.Uvarint(p.carry)
	p.carry = binary.AppendUvarint(nil, earlier+count)
	if p.number < Shards-1 {
		return nil
	}
	if chain.TxNum(earlier+count) != s.Tip().Next {
		return outOfStep("the txid lookup does not list the chain's transactions")
	}
	const lastBlocks = 1000 // more than the logs hold
	return s.checkFormat1Undo(format1State{Tip: s.Tip(), Packed: s.Packed, UndoFrom: s.UndoFrom}, lastBlocks)
}

// readRecent decodes a recent row, and makes sure that it is of a block that is in the chain and not folded.
func (s format1Snapshot) readRecent(dst []page.Entry, row shardRow) ([]page.Entry, error) {
	isGenesis := row.num == 0 // the first sync leaves its txid as it is
	if !s.blocks.startsBlock(row.num) || (s.blocks.height(row.num) <= s.Folded && !isGenesis) {
		return nil, outOfStep("a recent row belongs to no block")
	}
	return page.List(row.value).Decode(dst, row.num)
}

func (s format1Snapshot) checkPacked(lists *page.Lists) error {
	for _, e := range lists.Entries {
		if e.Num() >= s.blocks[s.Packed+1] {
			return outOfStep("a page holds an entry of a later block")
		}
	}
	return nil
}

func (s format1Snapshot) countTxids(ctx context.Context, shard int) (count uint64, err error) {
	err = s.eachFormat1Page(txidPostings, shard, func(lists *page.Lists) error {
		count += uint64(len(lists.Entries))
		return errors.Join(ctx.Err(), s.checkPacked(lists))
	})
	if err != nil {
		return 0, err
	}
	var entries []page.Entry
	err = format1Recent[txidsKind].each(s.reader, s.readAhead, shard, func(row shardRow) (err error) {
		entries, err = s.readRecent(entries[:0], row)
		count += uint64(len(entries))
		return err
	})
	return count, err
}
