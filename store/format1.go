package store

import (
	"bytes"
	"context"
	"encoding/binary"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// Format 1 has no stamps, and flushed its families one at a time. So an index that has
// ever lost a log may have them at different blocks, and only its rows can tell.

var format1Families = []family{chainFamily, txidsFamily, historyFamily, recentFamily, coinsFamily, undoFamily}

// leaveFormat1 has b stamp the families, and delete the rows that only format 1 has.
func (b batch) leaveFormat1() {
	for _, name := range []string{"history", "coins", "txids"} {
		b.delete(metaFamily, []byte("index/"+name))
	}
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
	var st state
	if err := r.getFixed(stateKey, &st); err != nil {
		return err
	}
	var lastHeader chain.BlockHash
	err := r.eachHeader(st.Tip.Height, 1, func(h *chain.Header, _ chain.TxNum) { lastHeader = h.Hash() })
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
func (r *reader) checkFormat1Undo(st state, blocks chain.Height) error {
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
	name:  "checking that its families stand at one block",
	parts: Shards,
	run: func(ctx context.Context, p *migrationPart) error {
		if p.from.resumeState != nil {
			return nil
		}
		if err := checkFormat1Histories(ctx, p); err != nil {
			return malformedIsDamage(err)
		}
		count, err := countFormat1Txids(ctx, p.from, p.number)
		if err != nil {
			return malformedIsDamage(err)
		}
		earlier, _ := binary.Uvarint(p.carry)
		p.carry = binary.AppendUvarint(nil, earlier+count)
		if p.number < Shards-1 {
			return nil
		}
		if chain.TxNum(earlier+count) != p.from.Tip().Next {
			return outOfStep("the txid lookup does not list the chain's transactions")
		}
		const lastBlocks = 1000 // more than the logs hold
		return p.from.checkFormat1Undo(p.from.state, lastBlocks)
	},
}

// format1Row is a page, or a block's list of entries. Its key is an ID and a number.
type format1Row struct {
	id    []byte
	num   chain.TxNum
	value []byte
}

// eachFormat1Row visits a shard's rows whose keys are tag, an ID of some width, and a number.
func (r *reader) eachFormat1Row(f family, tag string, width, shard int, visit func(format1Row) error) error {
	start := append([]byte(tag), byte(shard<<(8-ShardBits)))
	return r.scan(f, r.uncached, start, func(key, value []byte) (bool, error) {
		rest, ok := bytes.CutPrefix(key, []byte(tag))
		if !ok || shardOf(prefixOf(rest)) != shard {
			return false, nil
		}
		if len(rest) != width+page.NumSize {
			return false, damaged("a malformed key in %s", familyNames[f])
		}
		return true, visit(format1Row{rest[:width], page.Num(rest[width:]), value})
	})
}

// checkFormat1Recent makes sure that a recent row is of a block that is in the chain and not folded.
func (s *Snapshot) checkFormat1Recent(row format1Row) error {
	height := s.blocks.height(row.num)
	isGenesis := height == 0 // the first sync leaves its txid as it is
	if height > s.Tip().Height || s.blocks[height] != row.num || (height <= s.Folded && !isGenesis) {
		return outOfStep("a recent row belongs to no block")
	}
	return nil
}

func (s *Snapshot) checkFormat1Packed(e page.Entry) error {
	if e.Num() >= s.blocks[s.Packed+1] {
		return outOfStep("a page holds an entry of a later block")
	}
	return nil
}

func countFormat1Txids(ctx context.Context, s *Snapshot, shard int) (count uint64, err error) {
	const width = shortid.TxPrefixSize
	err = s.eachFormat1Row(txidsFamily, "p", width, shard, func(row format1Row) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return page.Each(row.value, width, func(_ []byte, e page.Entry) error {
			count++
			return s.checkFormat1Packed(e)
		})
	})
	if err != nil {
		return 0, err
	}
	err = s.eachFormat1Row(txidsFamily, "r", width, shard, func(row format1Row) error {
		if err := s.checkFormat1Recent(row); err != nil {
			return err
		}
		return page.List(row.value).Each(row.num, func(page.Entry) error {
			count++
			return nil
		})
	})
	return count, err
}
