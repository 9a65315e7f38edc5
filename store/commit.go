package store

import (
	"electrod/internal/disk"
	"electrod/store/internal/rocks"
)

// change runs edit on the current snapshot and commits its batch together with
// the contents as edit left them.
func (s *Store) change(d durability, edit func(from *Snapshot, b batch, next *contents) error) error {
	b := s.newBatch()
	defer b.destroy()
	return s.commit(b, d, func(from *Snapshot, next *contents) error { return edit(from, b, next) })
}

// commit is change for a batch that is already filled. A durable commit may
// have taken effect even though it fails, as the next snapshot then shows.
func (s *Store) commit(b batch, d durability, edit func(from *Snapshot, next *contents) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.stamps == nil {
		return ErrNotMigrated
	}
	from := s.Snapshot()
	defer from.Release()
	next := from.contents
	if err := edit(from, &next); err != nil {
		return err
	}
	b.putContents(&from.contents, &next)
	if err := disk.Need(s.dataDir, rocks.Reserve+b.size()); err != nil {
		return err
	}
	if d == durable {
		if err := s.anchor(); err != nil {
			return err
		}
	}
	if err := s.writeStamped(b, d); err != nil {
		return err
	}
	s.publish(next)
	if d == durable {
		return s.flush()
	}
	return nil
}

// anchor makes an empty commit that reaches the disk only through the MANIFEST, after
// every table ingested so far. If a cut MANIFEST loses such a table it loses the anchor too,
// and the commits that count on the table show as a gap rather than being replayed from the log.
func (s *Store) anchor() error {
	b := s.newBatch()
	defer b.destroy()
	return s.writeFlushed(b)
}

func (s *Store) writeFlushed(b batch) error {
	if err := s.writeStamped(b, unlogged); err != nil {
		return err
	}
	return s.flush()
}

func (s *Store) writeStamped(b batch, d durability) error {
	next := b.stamp(s.stamps)
	if err := b.write(d); err != nil {
		return err
	}
	s.stamps = next
	return nil
}

// flushCommits puts every commit so far into the tables.
func (s *Store) flushCommits() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.flush()
}

// Flush makes every commit so far outlast a power cut, and the loss of the log.
func (s *Store) Flush() error { return s.flushCommits() }

// publish makes c what new snapshots show. Tiers that differ from the last must be c's own copy.
func (s *Store) publish(c contents) {
	renewed := c.recent == nil && c.resumeState == nil
	if renewed {
		c.recent = newRecentFilter(s.filters.recentMemory)
	}
	s.readers.Add(1)
	next := &Snapshot{reader: s.newReader(), contents: c, store: s}
	next.refs.Store(1)
	previous := s.current
	before := new(tiers)
	if previous != nil {
		before = previous.tiers
	}
	if c.tiers != before {
		s.followTables(next.reader, before, c.tiers)
	}
	s.foldEnd = min(s.foldEnd, c.Tip.Next)
	s.foldedRows.keepFrom(c.Tip.Next)

	s.mu.Lock()
	s.current = next
	s.tierUsers[c.tiers]++
	s.mu.Unlock()
	if renewed || c.tiers != before {
		s.filters.changed.Notify()
	}
	if previous != nil {
		previous.Release()
	}
}
