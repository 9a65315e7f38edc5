package store

import (
	"context"
	"fmt"
	"slices"

	"electrod/internal/chain"
)

// OptionalIndex names an index that can be added and dropped without touching the rest.
type OptionalIndex string

// optionalIndex has a family of its own, and a row in the default family that says how
// far it goes. Once that is the tip, it follows Apply and Rollback in their commits.
type optionalIndex struct {
	family      family
	version     uint32 // rows of any other version are built again
	usual       bool   // it is added unless Options.Indexes says otherwise
	batchBlocks int    // how many are committed at once, in catching up

	// add is nil for an index that a method of its own fills. That follows only Rollback.
	add    func(b batch, id chain.BlockID)
	remove func(b batch, id chain.BlockID)
}

var optionalIndexes = []optionalIndex{heightsIndex, tweaksIndex}

func (x *optionalIndex) name() OptionalIndex { return OptionalIndex(familyNames[x.family]) }

func (x *optionalIndex) statusKey() []byte { return []byte("optional/" + x.name()) }

func (t Tip) id() chain.BlockID { return chain.BlockID{Height: t.Height, Hash: t.Hash} }

type optionalStatus struct {
	Version uint32
	Covered chain.BlockID // at -1, with a zero hash, if it has not even genesis
}

// cover records the last block that x holds.
func (x *optionalIndex) cover(b batch, next *contents, last chain.BlockID) {
	b.putFixed(x.statusKey(), optionalStatus{x.version, last})
	next.covered[x.family] = &last
}

// coversTip reports whether the optional index in a family can answer for the whole chain.
func (c *contents) coversTip(f family) bool {
	return c.covered[f] != nil && *c.covered[f] == c.Tip.id()
}

// readCoverage fills in c.covered for the optional indexes that can be used.
func (r *reader) readCoverage(c *contents, indexes []optionalIndex, needsRebuild familySet) (err error) {
	for _, x := range indexes {
		if !r.has(x.family) || needsRebuild[x.family] {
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
func (r *reader) readCovered(x *optionalIndex, tip Tip) (*chain.BlockID, error) {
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

// optionalSet keeps the optional indexes with the chain.
type optionalSet struct{ store *Store }

func (s *Store) optionals() optionalSet { return optionalSet{s} }

// arrange drops the optional indexes that are not wanted, and starts those afresh that cannot be used.
func (o optionalSet) arrange(options Options) error {
	for name := range options.Indexes {
		if _, err := o.named(name); err != nil {
			return err
		}
	}
	for _, x := range o.store.optional {
		wanted, named := options.Indexes[x.name()]
		if !named {
			wanted = x.usual || o.store.has(x.family)
		}
		var err error
		switch {
		case !wanted && o.store.has(x.family):
			err = o.drop(&x)
		case wanted && o.store.current.covered[x.family] == nil:
			err = o.store.renewFamily(x.family, func(b batch, next *contents) { x.cover(b, next, chain.BlockID{Height: -1}) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o optionalSet) drop(x *optionalIndex) error {
	if err := o.store.removeFamily(x.family); err != nil {
		return err
	}
	return o.store.change(unsynced, func(_ *Snapshot, b batch, next *contents) error {
		b.delete(metaFamily, x.statusKey())
		next.covered[x.family] = nil
		return nil
	})
}

func (o optionalSet) named(name OptionalIndex) (*optionalIndex, error) {
	i := slices.IndexFunc(o.store.optional, func(x optionalIndex) bool { return x.name() == name })
	if i < 0 {
		return nil, fmt.Errorf("this build has no optional index named %q", name)
	}
	return &o.store.optional[i], nil
}

// extend adds the block after the tip to the optional indexes that have caught up.
func (o optionalSet) extend(b batch, next *contents, hash chain.BlockHash) {
	id := chain.BlockID{Height: next.Tip.Height + 1, Hash: hash}
	for _, x := range o.store.optional {
		if x.add != nil && next.coversTip(x.family) {
			x.add(b, id)
			x.cover(b, next, id)
		}
	}
}

// retract removes the tip from the optional indexes that hold it.
func (o optionalSet) retract(b batch, next *contents, parent chain.BlockHash) {
	for _, x := range o.store.optional {
		if next.coversTip(x.family) {
			x.remove(b, next.Tip.id())
			x.cover(b, next, chain.BlockID{Height: next.Tip.Height - 1, Hash: parent})
		}
	}
}

// catchUpFromHeaders brings the optional indexes that need no node to the tip, in batches that a restart does not
// repeat. The chain must not change meanwhile.
func (o optionalSet) catchUpFromHeaders(ctx context.Context) error {
	for _, x := range o.store.optional {
		for x.add != nil && o.store.has(x.family) && !o.isCaughtUp(&x) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := o.store.change(unsynced, x.addBatch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o optionalSet) isCaughtUp(x *optionalIndex) bool {
	snap := o.store.Snapshot()
	defer snap.Release()
	return snap.coversTip(x.family)
}

func (x *optionalIndex) addBatch(from *Snapshot, b batch, next *contents) error {
	covered := from.covered[x.family]
	if covered == nil {
		return fmt.Errorf("%w: %s", ErrNotIndexed, x.name())
	}
	last := *covered
	headers, err := from.Headers(last.Height+1, x.batchBlocks)
	if err != nil {
		return err
	}
	for _, header := range headers {
		last = chain.BlockID{Height: last.Height + 1, Hash: header.Hash()}
		x.add(b, last)
	}
	x.cover(b, next, last)
	return nil
}
