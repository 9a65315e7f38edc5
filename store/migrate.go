package store

import (
	"context"
	"encoding/binary"
	"fmt"

	"electrod/internal/disk"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

// migrationSteps lead from format 1 to FormatVersion. An index records how many
// it has finished, so a step that has been released keeps its place.
var migrationSteps = []migrationStep{checkFormat1Step, convertBlocksStep, convertShardsStep}

// migrationStep is work in a fixed number of parts. Each part commits together with the
// cursor. One that is interrupted runs again, so what it ingests must be repeatable.
// Every family that this build knows exists from the first part on, unless it is retired.
type migrationStep struct {
	name       string
	parts      int
	run        func(context.Context, *migrationPart) error
	durability durability // of each part; durable if it ingests tables
	// consumes gives the rows that a part writes anew, and no later part reads. It may be nil.
	consumes func(s *Snapshot, part int) []keyRange
	retires  []family // dropped once the step is over
}

// migrationPart is what one part of a step works with.
type migrationPart struct {
	number int
	from   *Snapshot
	batch  batch
	next   *contents
	carry  []byte              // what the part before left for this one, and then what this one leaves
	report func(share float64) // of this part that is done
}

// migrationCursor is the next part to run.
type migrationCursor struct {
	Step, Part uint32
	carry      []byte
}

func (b batch) putMigration(c migrationCursor) {
	row := binary.BigEndian.AppendUint32(nil, c.Step)
	row = binary.BigEndian.AppendUint32(row, c.Part)
	b.put(metaFamily, migrationKey, append(row, c.carry...))
}

func (r *reader) readMigration() (migrationCursor, error) {
	row, err := r.getMeta(migrationKey)
	if err != nil {
		return migrationCursor{}, err
	}
	if len(row) < 8 {
		return migrationCursor{}, damaged("the %q row is missing or has the wrong length", migrationKey)
	}
	return migrationCursor{binary.BigEndian.Uint32(row), binary.BigEndian.Uint32(row[4:]), row[8:]}, nil
}

// isBeyond reports whether a build with more steps has begun on them.
func (c migrationCursor) isBeyond(steps []migrationStep) bool {
	return int(c.Step) > len(steps) || (int(c.Step) == len(steps) && c.Part > 0)
}

func retiredBy(steps []migrationStep) (retired familySet) {
	for _, step := range steps {
		for _, f := range step.retires {
			retired[f] = true
		}
	}
	return retired
}

// migrator brings an index to the current format.
type migrator struct{ store *Store }

func (s *Store) migrator() migrator { return migrator{s} }

// migrate runs the steps that are left, and leaves the index with the families of this build's format.
func (m migrator) migrate(ctx context.Context, found indexInfo, o Options) error {
	cursor := found.migration
	if found.Migrated {
		return m.store.arrangeFamilies(o.steps, found.needsRebuild)
	}
	if err := m.checkSpareDisk(o.steps[cursor.Step:]); err != nil {
		return fmt.Errorf("upgrading the index: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	o.Log.Info("upgrading the index, which earlier releases will then refuse", "to_format", FormatVersion)
	if found.Format < FormatVersion {
		if err := m.beginMigration(cursor); err != nil {
			return err
		}
	}
	if err := m.store.arrangeFamilies(o.steps[:cursor.Step], found.needsRebuild); err != nil {
		return err
	}
	announced := ""
	for int(cursor.Step) < len(o.steps) {
		name := o.steps[cursor.Step].name
		if name != announced {
			o.Log.Info("upgrading the index: "+name, "step", cursor.Step+1, "of", len(o.steps))
			announced = name
		}
		if err := m.runPart(ctx, &cursor, o); err != nil {
			return fmt.Errorf("upgrading the index, while %s: %w", name, err)
		}
		if err := m.store.arrangeFamilies(o.steps[:cursor.Step], familySet{}); err != nil {
			return err
		}
	}
	o.Log.Info("the index is upgraded", "format", FormatVersion)
	return nil
}

// checkSpareDisk makes sure of room for the largest part, whose new rows are no larger than its old.
func (m migrator) checkSpareDisk(steps []migrationStep) error {
	var most size.Bytes
	for _, step := range steps {
		for part := 0; part < step.parts && step.consumes != nil; part++ {
			amount, err := m.store.sizeOf(step.consumes(m.store.current, part))
			if err != nil {
				return err
			}
			most = max(most, amount)
		}
	}
	// As much again is for old files that also hold a later part's rows.
	return disk.Need(m.store.dataDir, rocks.Reserve+2*most)
}

// deleteConsumed removes the files that only the first parts of a step have read.
func (m migrator) deleteConsumed(step migrationStep, parts int) error {
	if step.consumes == nil {
		return nil
	}
	last := step.consumes(m.store.current, parts-1)
	for i, first := range step.consumes(m.store.current, 0) {
		if err := m.store.deleteFiles(first.family, first.start, last[i].limit); err != nil {
			return err
		}
	}
	return nil
}

// beginMigration writes the new format before anything else, so that earlier releases
// refuse the index from here on. It does not count on the log, which they would have to read.
func (m migrator) beginMigration(cursor migrationCursor) error {
	b := m.store.newBatch()
	defer b.destroy()
	b.putFixed(formatKey, FormatVersion)
	b.putMigration(cursor)
	if m.store.stamps == nil {
		b.leaveFormat1(&m.store.current.contents)
	}
	return m.store.writeFlushed(b)
}

// runPart runs the part at the cursor, and moves the cursor on.
func (m migrator) runPart(ctx context.Context, cursor *migrationCursor, o Options) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	step := o.steps[cursor.Step]
	after := migrationCursor{Step: cursor.Step, Part: cursor.Part + 1}
	d := step.durability
	if int(after.Part) == step.parts {
		after = migrationCursor{Step: cursor.Step + 1}
		d = durable // what it retires is dropped next
	}
	report := m.migrationReporter(*cursor, o)
	report(0)
	err := m.store.change(d, func(from *Snapshot, b batch, next *contents) error {
		part := &migrationPart{int(cursor.Part), from, b, next, cursor.carry, report}
		if err := step.run(ctx, part); err != nil {
			return err
		}
		if after.Step == cursor.Step {
			after.carry = part.carry
		}
		b.putMigration(after)
		return nil
	})
	if err != nil {
		return err
	}
	report(1)
	finished := int(cursor.Part) + 1
	*cursor = after
	return m.deleteConsumed(step, finished)
}

// migrationReporter shows the part at the cursor as a share of all parts, counted in the chain's transactions.
func (m migrator) migrationReporter(cursor migrationCursor, o Options) func(share float64) {
	done := int(cursor.Part)
	total := 0
	for i, step := range o.steps {
		total += step.parts
		if i < int(cursor.Step) {
			done += step.parts
		}
	}
	tip := m.store.Tip()
	return func(share float64) {
		o.Progress.Set(progress.Work{
			Phase:  progress.Migrating,
			Height: tip.Height,
			Target: tip.Height,
			Done:   int64(float64(tip.Next) * (float64(done) + share) / float64(total)),
			Total:  int64(tip.Next),
			Unit:   "tx",
		})
	}
}

// arrangeFamilies drops the families that finished steps have retired, and makes
// empty ones for those that are new or must be rebuilt. It leaves optional indexes alone.
func (s *Store) arrangeFamilies(finished []migrationStep, needsRebuild familySet) error {
	retired := retiredBy(finished)
	for f := range firstOptionalFamily {
		_, stamped := s.stamps[familyNames[f]]
		var err error
		switch {
		case retired[f]:
			err = s.removeFamily(f)
		case needsRebuild[f] || !stamped:
			err = s.renewFamily(f, func(batch, *contents) {})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// renewFamily puts an empty family in place of any that is there, and stamps it in a commit with edit's changes.
func (s *Store) renewFamily(f family, edit func(batch, *contents)) error {
	if err := disk.Need(s.dataDir, rocks.Reserve); err != nil {
		return err
	}
	s.reopenSnapshot()
	if err := s.emptyFamily(f); err != nil {
		return err
	}
	return s.change(unsynced, func(_ *Snapshot, b batch, next *contents) error {
		b.touched[f] = true
		edit(b, next)
		return nil
	})
}

// removeFamily drops a family, and has the next commit forget its stamp.
func (s *Store) removeFamily(f family) error {
	delete(s.stamps, familyNames[f])
	if !s.has(f) {
		return nil
	}
	s.reopenSnapshot()
	return s.dropFamily(f)
}

// reopenSnapshot closes the current snapshot's iterators, which would outlive a family that is dropped.
func (s *Store) reopenSnapshot() { s.publish(s.current.contents) }
