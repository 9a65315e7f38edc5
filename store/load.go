package store

import (
	"context"
	"errors"
	"fmt"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// This file is the store's side of the first sync. Loaders take rows in key
// order and never read. Ingestion is not atomic across families, so a loader's
// rows count only once a resume state has been committed after them.

// NotStarted is the resume state of a new index.
var NotStarted = []byte{0}

// CommitResumeState durably records how far the first sync has come. nil ends it.
func (s *Store) CommitResumeState(resumeState []byte) error {
	if resumeState == nil {
		return s.endFirstSync()
	}
	return s.change(durable, func(_ *Snapshot, _ batch, next *contents) error {
		next.resumeState = resumeState
		return nil
	})
}

func (s *Store) endFirstSync() error {
	if err := s.optionals().catchUpFromHeaders(context.Background()); err != nil {
		return err
	}
	return s.change(durable, func(_ *Snapshot, _ batch, next *contents) error {
		tiers := next.editTiers()
		for shard := range tiers.shards {
			tiers.shards[shard][baseTier].End = next.Tip.Next
			tiers.shards[shard][youngTier].End = next.Tip.Next
		}
		next.Reclaimed = next.Tip.Next
		next.resumeState = nil
		return nil
	})
}

// ChainLoader appends the headers and runs of blocks.
type ChainLoader struct {
	store         *Store
	next          contents
	headers, runs tableWriter
	encoder       runEncoder
}

// LoadChain starts at the tip. The caller must call Discard, even after Commit.
func (s *Store) LoadChain() *ChainLoader {
	from := s.Snapshot()
	defer from.Release()
	return &ChainLoader{
		store:   s,
		next:    from.contents,
		headers: tableWriter{store: s, family: headersFamily},
		runs:    tableWriter{store: s, family: txsFamily},
	}
}

// Add appends the next block and returns the number of its coinbase.
func (l *ChainLoader) Add(block *chain.Block) (chain.TxNum, error) {
	tip := l.next.Tip
	if block.Header.Prev() != tip.Hash {
		return 0, fmt.Errorf("%w: %s", ErrNotNext, block.Hash)
	}
	l.headers.put(headerKey(tip.Height+1), headerRow(&block.Header, tip.Next))
	l.encoder.encode(block, tip.Next, l.runs.put)
	l.next.extend(block)
	return tip.Next, errors.Join(l.headers.err, l.runs.err)
}

// Commit makes the blocks part of the index, together with a resume state.
func (l *ChainLoader) Commit(resumeState []byte) error {
	if err := errors.Join(l.runs.ingest(), l.headers.ingest()); err != nil {
		return err
	}
	return l.store.change(durable, func(_ *Snapshot, _ batch, next *contents) error {
		next.Tip = l.next.Tip
		next.blocks = l.next.blocks
		next.UndoFrom = next.Tip.Height + 1
		next.resumeState = resumeState
		return nil
	})
}

// Discard drops whatever was not committed.
func (l *ChainLoader) Discard() {
	l.headers.discard()
	l.runs.discard()
}

// PageLoader builds one table of a shard's base.
type PageLoader struct {
	store    *Store
	postings *postings
	shard    int // -1 until the first ID tells
	writer   *pageWriter
}

// LoadHistory takes a shard's entries by script ID. The caller must call Discard.
func (s *Store) LoadHistory(shard int) *PageLoader {
	return &PageLoader{s, scriptPostings, shard, s.newPageWriter(scriptPostings)}
}

// LoadTxids takes one shard's entries by txid prefix, without roles. The caller must call Discard.
func (s *Store) LoadTxids(shard int) *PageLoader {
	return &PageLoader{s, txidPostings, shard, s.newPageWriter(txidPostings)}
}

// Add takes the next entry in order of ID, then number.
func (l *PageLoader) Add(id shortid.Words, num chain.TxNum, role Role) error {
	shard := shardOf(elastic.Prefix(id.Hi))
	if shard != l.shard {
		return fmt.Errorf("an ID of shard %d was given to the loader of shard %d", shard, l.shard)
	}
	return l.writer.pages.Add(id, page.NewEntry(num, uint8(role)))
}

// Ingest moves the table into the index, in place of any that an interrupted sync left.
func (l *PageLoader) Ingest() error {
	table, err := l.writer.ingest()
	if err != nil || table.isEmpty() {
		return err
	}
	// The commit of the next resume state makes this durable.
	return l.store.change(unsynced, func(_ *Snapshot, _ batch, next *contents) error {
		next.editTiers().shards[l.shard][baseTier].Tables[l.postings.kind] = table
		return nil
	})
}

// Discard drops whatever was not ingested.
func (l *PageLoader) Discard() { l.writer.discard() }

// CoinLoader builds the coin rows for one range of IDs. Each coin is added
// twice, and each kind of row comes in order of ID, then number, then index.
type CoinLoader struct {
	byOutpoint, byScript tableWriter
	key, value           []byte
}

// LoadCoins starts a range. The caller must call Discard.
func (s *Store) LoadCoins() *CoinLoader {
	return &CoinLoader{
		byOutpoint: tableWriter{store: s, family: outpointsFamily},
		byScript:   tableWriter{store: s, family: unspentFamily},
	}
}

// AddByOutpoint takes the row that is keyed by c.ID.
func (l *CoinLoader) AddByOutpoint(c *Coin) error {
	l.key = append(l.key[:0], c.ID[:]...)
	l.value = c.appendOutpointRow(l.value[:0])
	l.byOutpoint.put(l.key, l.value)
	return l.byOutpoint.err
}

// AddByScript takes the row that is keyed by c.Script.
func (l *CoinLoader) AddByScript(c *Coin) error {
	l.key = c.appendScriptRowKey(l.key[:0])
	l.value = c.appendScriptRow(l.value[:0])
	l.byScript.put(l.key, l.value)
	return l.byScript.err
}

// Ingest moves the rows into the index.
func (l *CoinLoader) Ingest() error { return errors.Join(l.byOutpoint.ingest(), l.byScript.ingest()) }

// Discard drops whatever was not ingested.
func (l *CoinLoader) Discard() {
	l.byOutpoint.discard()
	l.byScript.discard()
}
