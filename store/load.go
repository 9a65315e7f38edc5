package store

import (
	"context"
	"errors"
	"fmt"

	"electrod/internal/chain"
	"electrod/internal/shortid"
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
	if err := s.catchUpFromHeaders(context.Background()); err != nil {
		return err
	}
	var segments *segmentTable
	err := s.change(durable, func(from *Snapshot, _ batch, next *contents) (err error) {
		segments, err = from.readSegments()
		next.segments = segments
		next.resumeState = nil
		return err
	})
	// The sync has ended even if only the flush after the commit failed.
	snap := s.Snapshot()
	defer snap.Release()
	if snap.segments == segments {
		s.adoptSegments(segments)
	}
	return err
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
		store:   s,
		next:    from.contents,
		headers: tableWriter{store: s, family: chainFamily},
		bodies:  tableWriter{store: s, family: chainFamily},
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

// Commit makes the blocks part of the index, together with a resume state.
func (l *ChainLoader) Commit(resumeState []byte) error {
	if err := errors.Join(l.bodies.ingest(), l.headers.ingest()); err != nil {
		return err
	}
	return l.store.change(durable, func(_ *Snapshot, _ batch, next *contents) error {
		next.Tip = l.next.Tip
		next.blocks = l.next.blocks
		next.Packed = next.Tip.Height
		next.Folded = next.Tip.Height
		next.UndoFrom = next.Tip.Height + 1
		next.resumeState = resumeState
		return nil
	})
}

// Discard drops whatever was not committed.
func (l *ChainLoader) Discard() {
	l.headers.discard()
	l.bodies.discard()
}

// PageLoader builds the packed pages of one shard.
type PageLoader struct {
	width        int
	pages, units tableWriter
	out          sink
	finish       func() error
}

func (s *Store) loadPages(p *postings) (l *PageLoader, putPage func(key, value []byte) error) {
	l = &PageLoader{
		width: p.width,
		pages: tableWriter{store: s, family: p.packed.family},
		units: tableWriter{store: s, family: filtersFamily},
	}
	tagged := []byte(p.packed.tag)
	return l, func(key, value []byte) error {
		tagged = append(tagged[:len(p.packed.tag)], key...)
		l.pages.put(tagged, value)
		return l.pages.err
	}
}

// LoadHistory takes entries by script ID, and builds their filters too. The caller must call Discard.
func (s *Store) LoadHistory(shard int) *PageLoader {
	l, putPage := s.loadPages(&scriptPostings)
	w := newSegmentWriter(shardStart(shard), 0, s.segmentKeys, putPage, l.units.put)
	l.out, l.finish = w, func() error {
		if err := w.finish(); err != nil {
			return err
		}
		// The commit of the next resume state makes these durable.
		return s.change(unsynced, func(_ *Snapshot, b batch, _ *contents) error {
			for _, segment := range w.segments {
				b.putSegment(segment)
			}
			return nil
		})
	}
	return l
}

// LoadTxids takes entries by txid prefix, without roles. The caller must call Discard.
func (s *Store) LoadTxids() *PageLoader {
	l, putPage := s.loadPages(&txidPostings)
	out := &pageSink{page.Builder{Emit: putPage}}
	l.out, l.finish = out, out.Flush
	return l
}

// Add takes the next entry in order of ID, then number. A txid prefix is padded to the full length.
func (l *PageLoader) Add(id *[shortid.Size]byte, num chain.TxNum, role Role) error {
	return l.out.add(id[:l.width], page.NewEntry(num, uint8(role)))
}

// Ingest moves the pages into the index.
func (l *PageLoader) Ingest() error {
	if err := l.finish(); err != nil {
		return err
	}
	return errors.Join(l.pages.ingest(), l.units.ingest())
}

// Discard drops whatever was not ingested.
func (l *PageLoader) Discard() {
	l.pages.discard()
	l.units.discard()
}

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
	l.key = key
	l.value = value
	l.tables.put(key, value)
	return l.tables.err
}

// Ingest moves the rows into the index.
func (l *CoinLoader) Ingest() error { return l.tables.ingest() }

// Discard drops whatever was not ingested.
func (l *CoinLoader) Discard() { l.tables.discard() }
