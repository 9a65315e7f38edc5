package store

import (
	"sync/atomic"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// contents is what a Snapshot knows without reading.
type contents struct {
	state
	blocks      blockTable
	tiers       *tiers
	recent      *recentFilter // nil during the first sync. A commit that makes it nil gets a new one
	rollbacks   int
	freed       []freedRange // in rising order
	resumeState []byte       // of the first sync; nil once that is over
	// covered has, for the family of each optional index that can be used, the last block in it.
	covered [familyCount]*chain.BlockID
}

func (r *reader) readContents(format uint32) (c contents, err error) {
	c.state, err = r.readState(format)
	if err != nil {
		return c, err
	}
	c.resumeState, err = r.getMeta(resumeStateKey)
	if err != nil {
		return c, err
	}
	c.tiers = new(tiers)
	if format > 1 {
		if err := r.getFixed(tiersKey, &c.tiers.shards); err != nil {
			return c, err
		}
	}
	c.blocks, err = r.readBlockTable(c.Tip)
	return c, err
}

// putContents writes the rows of the default family that lead from one contents to the next.
func (b batch) putContents(from, next *contents) {
	b.putFixed(stateKey, next.state)
	if next.tiers != from.tiers {
		b.putFixed(tiersKey, &next.tiers.shards)
	}
	switch {
	case next.resumeState != nil:
		b.put(metaFamily, resumeStateKey, next.resumeState)
	case from.resumeState != nil:
		b.delete(metaFamily, resumeStateKey)
	}
}

// Snapshot is the index at one tip. It is safe for concurrent use.
type Snapshot struct {
	*reader
	contents
	store *Store
	refs  atomic.Int32
}

// Retain adds a holder, who must call Release. The caller must be one already.
func (s *Snapshot) Retain() *Snapshot {
	s.refs.Add(1)
	return s
}

// Release gives up one hold.
func (s *Snapshot) Release() {
	if s.refs.Add(-1) == 0 {
		s.release()
		s.store.forget(s)
	}
}

// Tip is the snapshot's last block.
func (s *Snapshot) Tip() Tip { return s.state.Tip }

// Key makes the index's short IDs.
func (s *Snapshot) Key() *shortid.Key { return s.store.Key() }

// ResumeState is what the first sync last committed, or nil once it is over. Until
// then only headers can be read.
func (s *Snapshot) ResumeState() []byte { return s.resumeState }
