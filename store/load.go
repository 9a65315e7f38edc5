package store

import (
	"errors"
	"fmt"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// This file is the store's side of the first sync. Loaders take rows in key
// order and never read. Ingestion is not atomic across families, so a loader's
// rows count only once progress has been committed after them.

// NotStarted is the progress of a new index.
var NotStarted = []byte{0}

// CommitProgress durably records how far the first sync has come. nil ends it.
func (s *Store) CommitProgress(progress []byte) error {
	return s.change(synced, func(_ *Snapshot, _ batch, next *contents) error {
		next.progress = progress
		return nil
	})
}

// ChainLoader appends blocks to the chain family alone.
type ChainLoader struct {
	store           *Store
	next            contents
	headers, bodies tableWriter
	encoder         bodyEncoder
}

// LoadChain starts at the tip. The caller must call Discard, even after Commit.
func (s *Store) LoadChain() *ChainLoader {
	from := s.Snapshot()
	defer from.Release()
	return &ChainLoader{
		store: s, next: from.contents,
		headers: tableWriter{store: s, family: chainFamily}, bodies: tableWriter{store: s, family: chainFamily},
	}
}

// Add appends the next block and returns the number of its coinbase.
func (l *ChainLoader) Add(block *chain.Block) (chain.TxNum, error) {
	tip := l.next.Tip
	if block.Header.Prev() != tip.Hash {
		return 0, fmt.Errorf("%w: %s", ErrNotNext, block.Hash)
	}
	l.headers.put(headerKey(tip.Height+1), headerRow(block, tip.Next))
	l.encoder.encode(block, tip.Next, l.bodies.put)
	l.next.extend(block)
	return tip.Next, errors.Join(l.headers.err, l.bodies.err)
}

// Commit makes the blocks part of the index, together with progress.
func (l *ChainLoader) Commit(progress []byte) error {
	if err := errors.Join(l.bodies.ingest(), l.headers.ingest()); err != nil {
		return err
	}
	return l.store.change(synced, func(_ *Snapshot, _ batch, next *contents) error {
		*next = l.next
		next.Sealed, next.UndoFrom, next.progress = next.Tip.Height, next.Tip.Height+1, progress
		return nil
	})
}

// Discard drops whatever was not committed.
func (l *ChainLoader) Discard() {
	l.headers.discard()
	l.bodies.discard()
}

// PageLoader builds sealed pages for one range of IDs.
type PageLoader struct {
	tables tableWriter
	pages  page.Builder
	width  int
}

func (s *Store) loadPages(p *postings) *PageLoader {
	l := &PageLoader{tables: tableWriter{store: s, family: p.sealed.family}, width: p.width}
	tagged := []byte(p.sealed.tag)
	l.pages.Emit = func(key, value []byte) error {
		tagged = append(tagged[:len(p.sealed.tag)], key...)
		l.tables.put(tagged, value)
		return l.tables.err
	}
	return l
}

// LoadHistory takes entries by script ID. The caller must call Discard.
func (s *Store) LoadHistory() *PageLoader { return s.loadPages(&scriptPostings) }

// LoadTxids takes entries by txid prefix, without roles. The caller must call Discard.
func (s *Store) LoadTxids() *PageLoader { return s.loadPages(&txidPostings) }

// Add takes the next entry in order of ID, then number. A txid prefix is padded to the full length.
func (l *PageLoader) Add(id *[shortid.Size]byte, num chain.TxNum, role Role) error {
	return l.pages.Add(id[:l.width], page.NewEntry(num, uint8(role)))
}

// Ingest moves the pages into the index.
func (l *PageLoader) Ingest() error {
	if err := l.pages.Flush(); err != nil {
		return err
	}
	return l.tables.ingest()
}

// Discard drops whatever was not ingested.
func (l *PageLoader) Discard() { l.tables.discard() }

// CoinLoader builds the coin rows for one range of IDs. Each coin is added
// twice, and both kinds of row come in one order: by ID, then number, then index.
type CoinLoader struct {
	tables     tableWriter
	key, value []byte
}

// LoadCoins starts a range. The caller must call Discard.
func (s *Store) LoadCoins() *CoinLoader {
	return &CoinLoader{tables: tableWriter{store: s, family: coinsFamily}}
}

// AddByOutpoint takes the row that is keyed by c.ID.
func (l *CoinLoader) AddByOutpoint(c *Coin) error {
	return l.put(append(l.key[:0], c.ID[:]...), c.appendOutpointRow(l.value[:0]))
}

// AddByScript takes the row that is keyed by c.Script.
func (l *CoinLoader) AddByScript(c *Coin) error {
	return l.put(c.appendScriptRowKey(l.key[:0]), c.appendScriptRow(l.value[:0]))
}

func (l *CoinLoader) put(key, value []byte) error {
	l.key, l.value = key, value
	l.tables.put(key, value)
	return l.tables.err
}

// Ingest moves the rows into the index.
func (l *CoinLoader) Ingest() error { return l.tables.ingest() }

// Discard drops whatever was not ingested.
func (l *CoinLoader) Discard() { l.tables.discard() }
