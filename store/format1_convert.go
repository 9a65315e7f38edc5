package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store/internal/page"
	"electrod/store/internal/rocks"
)

// These steps write format 2's tables from format 1's rows. Each part then deletes the
// files that it has read, so a migration needs little more disk than one part takes.

// Format 1 keys a block's sizes, and each run of its txids, by a tag, a number and a kind.
const (
	format1BodyTag   = 'b'
	format1SizesKind = 's'
	format1TxidsKind = 't'
)

func format1BodyKey(first chain.TxNum, kind ...byte) []byte {
	return append(page.AppendNum([]byte{format1BodyTag}, first), kind...)
}

// keyRange is the rows of a family from start on, without limit.
type keyRange struct {
	family       family
	start, limit []byte
}

const blockParts = Shards

var convertBlocksStep = migrationStep{
	name:       "converting its blocks",
	parts:      blockParts,
	run:        convertBlocks,
	durability: durable,
	consumes: func(s *Snapshot, part int) []keyRange {
		from, to := s.blocks.part(part)
		return []keyRange{{chainFamily, format1BodyKey(s.blocks[from]), format1BodyKey(s.blocks[to])}}
	},
	retires: []family{chainFamily},
}

func convertBlocks(ctx context.Context, p *migrationPart) error {
	s := p.from
	from, to := s.blocks.part(p.number)
	rows := s.newRowCursor(chainFamily, format1BodyKey(s.blocks[from]))
	defer rows.stop()
	headers := tableWriter{store: s.store, family: headersFamily}
	defer headers.discard()
	runs := tableWriter{store: s.store, family: txsFamily}
	defer runs.discard()
	var encoder runEncoder
	for height := from; height < to; height++ {
		p.report(float64(s.blocks[height]-s.blocks[from]) / float64(s.blocks[to]-s.blocks[from]))
		header, err := s.Header(height)
		if err := errors.Join(err, ctx.Err(), headers.err, runs.err); err != nil {
			return err
		}
		headers.put(headerKey(height), headerRow(&header, s.blocks[height]))
		encoder.startBlock(header.Hash(), int(s.blocks[height+1]-s.blocks[height]))
		if err := convertRuns(rows, s.blocks.runsOf(height), &encoder, runs.put); err != nil {
			return err
		}
	}
	return errors.Join(headers.ingest(), runs.ingest())
}

// convertRuns takes the runs of one block.
func convertRuns(rows rowCursor, places []runPlace, encoder *runEncoder, put func(key, row []byte)) error {
	sizes, err := rows.take(format1BodyKey(places[0].first, format1SizesKind))
	if err != nil {
		return err
	}
	sizes = bytes.Clone(sizes)
	for _, place := range places {
		txids, err := rows.take(format1BodyKey(place.first, format1TxidsKind))
		if err != nil {
			return err
		}
		if len(txids) != place.count()*txidSize {
			return damaged("txids of block %d are missing", place.height)
		}
		encoder.startRun()
		for id := range slices.Chunk(txids, txidSize) {
			txSize, n := binary.Uvarint(sizes)
			if n <= 0 {
				return damaged("the transaction sizes of block %d are missing", place.height)
			}
			sizes = sizes[n:]
			encoder.add(id, int(txSize))
		}
		put(encoder.endRun(place.first))
	}
	return nil
}

var convertShardsStep = migrationStep{
	name:       "converting its histories and coins",
	parts:      Shards,
	run:        convertShard,
	durability: durable,
	consumes: func(_ *Snapshot, shard int) []keyRange {
		of := func(f family, tag string) keyRange {
			start := append([]byte(tag), shardStart(shard)...)
			limit := append(bytes.Clone(start), stampPrefix[:len(stampPrefix)-2]...) // which stays below the stamp
			limit[len(tag)] |= 0xff >> ShardBits
			return keyRange{f, start, limit}
		}
		return []keyRange{of(historyFamily, ""), of(txidsFamily, "p"), of(coinsFamily, "")}
	},
	retires: []family{historyFamily, txidsFamily, coinsFamily},
}

// convertShard makes the shard's pages its base. It finishes any fold that was under way.
func convertShard(ctx context.Context, p *migrationPart) error {
	old, err := p.from.asFormat1()
	if err != nil {
		return err
	}
	end := old.blocks[old.Packed+1]
	tiers := shardTiers{baseTier: {End: end}, youngTier: {End: end}}
	for kind, postings := range allPostings {
		tiers[baseTier].Tables[kind], err = old.convertPages(ctx, postings, p)
		if err != nil {
			return err
		}
	}
	if err := old.convertRecentTxids(p.number, end); err != nil {
		return err
	}
	if err := old.convertCoins(ctx, p.number); err != nil {
		return err
	}
	p.next.editTiers().shards[p.number] = tiers
	if p.number == Shards-1 {
		p.batch.delete(metaFamily, format1StateKey)
	}
	return old.deleteSegments(p.batch, p.number)
}

func (s format1Snapshot) convertPages(ctx context.Context, p *postings, part *migrationPart) (pageTable, error) {
	shard := part.number
	numbers := numRange{1, s.blocks[s.Packed+1]} // without the genesis block's txid
	pages := func(visit func(*page.Lists) error) error {
		return s.eachFormat1Page(p, shard, func(lists *page.Lists) error {
			if p.kind == scriptsKind {
				part.report(shareOfShard(lists.IDs[0]))
			}
			return errors.Join(ctx.Err(), visit(lists))
		})
	}
	unpaced := func(size.Bytes) error { return ctx.Err() }
	recent := p.recentSource(s.reader, format1Recent[p.kind], shard, numbers, unpaced)
	w := s.store.newPageWriter(p)
	defer w.discard()
	if err := w.merge(listSource{pages, numbers}, recent); err != nil {
		return pageTable{}, err
	}
	return w.ingest()
}

// convertRecentTxids copies the rows from a number on. Those of scripts are the same in both formats.
func (s format1Snapshot) convertRecentTxids(shard int, from chain.TxNum) error {
	rows := tableWriter{store: s.store, family: recentTxidsFamily}
	defer rows.discard()
	err := format1Recent[txidsKind].each(s.reader, s.readAhead, shard, func(row shardRow) error {
		if row.num >= from {
			rows.put(recentKey(row.id, row.num), row.value)
		}
		return rows.err
	})
	if err != nil {
		return err
	}
	return rows.ingest()
}

// convertCoins gives each kind of row its own family.
func (s format1Snapshot) convertCoins(ctx context.Context, shard int) error {
	coins := s.store.LoadCoins()
	defer coins.Discard()
	err := s.eachKeyInShard(coinsFamily, shard, func(key, row []byte) error {
		rows := &coins.byScript
		if len(key) == shortid.Size {
			rows = &coins.byOutpoint
		}
		rows.put(key, row)
		if rows.err != nil {
			return rows.err
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return coins.Ingest()
}

// deleteSegments removes the rows that described format 1's filters.
func (s format1Snapshot) deleteSegments(b batch, shard int) error {
	tag := []byte("segment/")
	return s.scan(metaFamily, s.uncached, slices.Concat(tag, shardStart(shard)), func(key, _ []byte) (bool, error) {
		start, ok := bytes.CutPrefix(key, tag)
		if !ok || len(start) == 0 || shardOfKey(start) != shard {
			return false, nil
		}
		b.delete(metaFamily, key)
		return true, nil
	})
}

// sizeOf is about what some rows take in table files.
func (d *database) sizeOf(ranges []keyRange) (total size.Bytes, err error) {
	for _, r := range ranges {
		sizes, err := d.db.GetApproximateSizesCF(d.families[r.family], []grocksdb.Range{{Start: r.start, Limit: r.limit}})
		if err != nil {
			return 0, rocks.Classify(err)
		}
		total += size.Bytes(sizes[0])
	}
	return total, nil
}
