package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"electrod/internal/chain"
)

// OptionalIndex names an index that can be added and dropped without touching the rest.
type OptionalIndex string

// optionalIndex has a family of its own, and a row in the default family that says how
// far it goes. Once that is the tip, it follows Apply and Rollback in their commits.
type optionalIndex struct {
	family  family
	version uint32 // rows of any other version are built again
	usual   bool   // it is added unless Options.Indexes says otherwise
	// needsBlocks is whether add needs the block itself, and so CatchUp a BlockSource.
	needsBlocks bool
	batchBlocks int // how many CatchUp commits at once

	// add is nil for an index that a method of its own fills. That follows only Rollback.
	add    func(b batch, id blockID, block *chain.Block) error
	remove func(b batch, id blockID)
}

var optionalIndexes = []optionalIndex{heightsIndex, tweaksIndex}

func (x *optionalIndex) name() OptionalIndex { return OptionalIndex(familyNames[x.family]) }

func (x *optionalIndex) statusKey() []byte { return []byte("optional/" + x.name()) }

// blockID is a block's place and hash. The one before genesis is at -1, with a zero hash.
type blockID struct {
	Height chain.Height
	Hash   chain.BlockHash
}

func (t Tip) id() blockID { return blockID{t.Height, t.Hash} }

type optionalStatus struct {
	Version uint32
	Covered blockID
}

// cover records the last block that x holds.
func (x *optionalIndex) cover(b batch, next *contents, last blockID) {
	b.putFixed(x.statusKey(), optionalStatus{x.version, last})
	next.covered[x.family] = &last
}

// coversTip reports whether the optional index in a family can answer for the whole chain.
func (c *contents) coversTip(f family) bool {
	return c.covered[f] != nil && *c.covered[f] == c.Tip.id()
}

// readCoverage fills in c.covered for the optional indexes that can be used.
func (r *reader) readCoverage(c *contents, indexes []optionalIndex, unsound familySet) (err error) {
	for _, x := range indexes {
		if !r.has(x.family) || unsound[x.family] {
			continue
		}
		c.covered[x.family], err = r.readCovered(&x, c.Tip)
		if err != nil {
			return err
		}
	}
	return nil
}

// readCovered gives nil for an index of another version, or one that holds blocks which
// have left the chain. That is the work of a build that does not know it.
func (r *reader) readCovered(x *optionalIndex, tip Tip) (*blockID, error) {
	row, err := r.getMeta(x.statusKey())
	if err != nil {
		return nil, err
	}
	var status optionalStatus
	if !decodeFixed(row, &status) || status.Version != x.version || status.Covered.Height > tip.Height {
		return nil, nil
	}
	var onChain chain.BlockHash
	if status.Covered.Height >= 0 {
		err = r.eachHeader(status.Covered.Height, 1, func(h *chain.Header, _ chain.TxNum) { onChain = h.Hash() })
	}
	if err != nil || onChain != status.Covered.Hash {
		return nil, err
	}
	return &status.Covered, nil
}

// arrangeOptional drops the optional indexes that are not wanted, and starts those afresh that cannot be used.
func (s *Store) arrangeOptional(o Options) error {
	for name := range o.Indexes {
		if _, err := s.optionalNamed(name); err != nil {
			return err
		}
	}
	for _, x := range s.optional {
		wanted, named := o.Indexes[x.name()]
		if !named {
			wanted = x.usual || s.has(x.family)
		}
		var err error
		switch {
		case !wanted && s.has(x.family):
			err = s.dropOptional(&x)
		case wanted && s.current.covered[x.family] == nil:
			err = s.renewFamily(x.family, func(b batch, next *contents) { x.cover(b, next, blockID{Height: -1}) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) dropOptional(x *optionalIndex) error {
	if err := s.removeFamily(x.family); err != nil {
		return err
	}
	return s.change(unsynced, func(_ *Snapshot, b batch, next *contents) error {
		b.delete(metaFamily, x.statusKey())
		next.covered[x.family] = nil
		return nil
	})
}

func (s *Store) optionalNamed(name OptionalIndex) (*optionalIndex, error) {
	i := slices.IndexFunc(s.optional, func(x optionalIndex) bool { return x.name() == name })
	if i < 0 {
		return nil, fmt.Errorf("this build has no optional index named %q", name)
	}
	return &s.optional[i], nil
}

// extendOptional adds the block after the tip to the optional indexes that have caught up.
func (s *Store) extendOptional(b batch, next *contents, block *chain.Block) error {
	id := blockID{next.Tip.Height + 1, block.Hash}
	for _, x := range s.optional {
		if x.add == nil || !next.coversTip(x.family) {
			continue
		}
		if err := x.add(b, id, block); err != nil {
			return err
		}
		x.cover(b, next, id)
	}
	return nil
}

// retractOptional removes the tip from the optional indexes that hold it.
func (s *Store) retractOptional(b batch, next *contents, parent chain.BlockHash) {
	for _, x := range s.optional {
		if next.coversTip(x.family) {
			x.remove(b, next.Tip.id())
			x.cover(b, next, blockID{next.Tip.Height - 1, parent})
		}
	}
}

// catchUpFromHeaders catches up the optional indexes that need no node.
func (s *Store) catchUpFromHeaders(ctx context.Context) error {
	for _, x := range s.optional {
		if x.add == nil || x.needsBlocks || !s.has(x.family) {
			continue
		}
		if err := s.CatchUp(ctx, x.name(), nil); err != nil {
			return err
		}
	}
	return nil
}

// CatchUp brings an optional index to the tip, in batches that a restart does not repeat.
// It may run beside Apply and Rollback. Open does it for those that need no source.
func (s *Store) CatchUp(ctx context.Context, name OptionalIndex, source BlockSource) error {
	x, err := s.optionalNamed(name)
	if err != nil {
		return err
	}
	for {
		done, err := s.catchUpBatch(ctx, x, source)
		if done || (err != nil && !errors.Is(err, errRaced)) {
			return err
		}
	}
}

// errRaced means that a rollback came between a batch's reading and its commit.
var errRaced = errors.New("the batch is out of date")

// catchUpBatch reads its blocks without holding other commits back.
func (s *Store) catchUpBatch(ctx context.Context, x *optionalIndex, source BlockSource) (done bool, err error) {
	from := s.Snapshot()
	defer from.Release()
	covered := from.covered[x.family]
	if covered == nil {
		return false, fmt.Errorf("%w: %s", ErrNotIndexed, x.name())
	}
	if from.coversTip(x.family) {
		return true, nil
	}
	headers, err := from.Headers(covered.Height+1, x.batchBlocks)
	if err != nil {
		return false, err
	}
	b := s.newBatch()
	defer b.destroy()
	last := *covered
	for _, header := range headers {
		last = blockID{last.Height + 1, header.Hash()}
		if err := x.fetchAndAdd(ctx, b, last, source); err != nil {
			return false, err
		}
	}
	return false, s.commit(b, unsynced, func(_ *Snapshot, next *contents) error {
		if next.rollbacks != from.rollbacks || next.covered[x.family] != covered {
			return errRaced
		}
		x.cover(b, next, last)
		return nil
	})
}

func (x *optionalIndex) fetchAndAdd(ctx context.Context, b batch, id blockID, source BlockSource) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !x.needsBlocks {
		return x.add(b, id, nil)
	}
	block, err := source.Block(id.Hash)
	if err != nil {
		return err
	}
	return x.add(b, id, block)
}
