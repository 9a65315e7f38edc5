package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/linxGnu/grocksdb"

	"electrod/internal/disk"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
	"electrod/store/internal/rocks"
)

// format1Index unpacks the index that 0.1.0 left when it stopped serving. It is
// half-way through a fold, and its last block is only in the log.
func format1Index(t *testing.T) (dataDir string, blocks []*wire.MsgBlock) {
	dir := t.TempDir()
	check(t, exec.Command("tar", "-xzf", "../tests/e2e/testdata/format-1.tar.gz", "--no-same-owner", "-C", dir).Run())
	raw, err := os.ReadFile(filepath.Join(dir, "blocks"))
	check(t, err)
	for in := bytes.NewReader(raw); in.Len() > 0; {
		block := new(wire.MsgBlock)
		check(t, block.Deserialize(in))
		blocks = append(blocks, block)
	}
	return filepath.Join(dir, "serving"), blocks
}

// expectChain catches s up with blocks, and compares it with them.
func expectChain(t *testing.T, s *Store, blocks []*wire.MsgBlock) {
	t.Helper()
	_, err := s.Apply(parse(t, blocks[s.Tip().Height+1:]...), 4)
	check(t, err)
	expectSound(t, s)
	expectHeights(t, s, blocks)
	expectAnswers(t, s.current, blocks)
}

// watched has visit called after each part's work, before its commit.
func watched(steps []migrationStep, visit func(step int, p *migrationPart) error) []migrationStep {
	wrapped := slices.Clone(steps)
	for i, step := range steps {
		wrapped[i].run = func(ctx context.Context, p *migrationPart) error {
			return errors.Join(step.run(ctx, p), visit(i, p))
		}
	}
	return wrapped
}

func countParts(steps []migrationStep) (parts int) {
	for _, step := range steps {
		parts += step.parts
	}
	return parts
}

// isStop picks each step's first, middle and last part.
func isStop(p *migrationPart) bool { return p.number == 0 || p.number == 13 || p.number == Shards-1 }

// Each Open resumes from what a kill would have left after a part's work, and before its commit.
func TestAMigrationResumesAfterKillsInEachStep(t *testing.T) {
	rigtest.SkipIfShort(t)
	dir, blocks := format1Index(t)
	errKilled := errors.New("killed")
	for kills := 0; ; kills++ {
		resuming := kills > 0
		o := testOptions
		o.steps = watched(migrationSteps, func(_ int, p *migrationPart) error {
			if resuming || !isStop(p) {
				resuming = false
				return nil
			}
			dir = copyIndex(t, dir)
			return errKilled
		})
		s, err := Open(dir, genesis(t), o)
		if errors.Is(err, errKilled) && kills < countParts(migrationSteps) {
			continue
		}
		check(t, err)
		defer s.Close()
		if kills != 3*len(migrationSteps) {
			t.Errorf("it took %d kills", kills)
		}
		expectChain(t, s, blocks)
		check(t, s.Fold(t.Context(), intoYoung))
		expectNoLeftovers(t, s)
		expectChain(t, s, blocks)
		return
	}
}

func TestAMigrationResumesAfterCancelsAndShowsItsProgress(t *testing.T) {
	dir, blocks := format1Index(t)
	tracker := new(progress.Tracker)
	stops := 3 * len(migrationSteps)
	var shown []float64
	for len(shown) < stops {
		ctx, cancel := context.WithCancel(t.Context())
		o := testOptions
		o.Progress = tracker
		o.steps = watched(migrationSteps, func(_ int, p *migrationPart) error {
			if isStop(p) {
				cancel()
			}
			return nil
		})
		_, err := OpenContext(ctx, dir, genesis(t), o)
		cancel()
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("after %d stops: %v", len(shown), err)
		}
		shown = append(shown, tracker.Report().Percent())

		// 0.1.0 refuses any format but 1.
		info, err := Inspect(t.Context(), dir)
		check(t, err)
		if info.Format != FormatVersion || info.Migrated != (len(shown) == stops) {
			t.Fatalf("after %d stops: %+v", len(shown), info)
		}
	}
	rising := slices.IsSorted(shown) && len(slices.Compact(slices.Clone(shown))) == len(shown)
	if !rising || shown[len(shown)-1] != 100 || tracker.Report().Phase != progress.Migrating {
		t.Errorf("it showed %v, in phase %q", shown, tracker.Report().Phase)
	}
	s, err := Open(dir, genesis(t), testOptions)
	check(t, err)
	defer s.Close()
	expectChain(t, s, blocks)
}

func TestAnUnmigratedIndexCanBeInspectedAndCopiedAsItIs(t *testing.T) {
	dir, blocks := format1Index(t)
	if _, err := OpenReadOnly(t.Context(), dir, testOptions); !errors.Is(err, ErrNotMigrated) {
		t.Errorf("OpenReadOnly: %v", err)
	}
	s, err := Open(dir, nil, testOptions)
	check(t, err)
	defer s.Close()
	if _, err := s.Rollback(nil); !errors.Is(err, ErrNotMigrated) {
		t.Errorf("Rollback: %v", err)
	}
	checkpoint, err := s.Checkpoint()
	check(t, err)
	for _, dir := range []string{dir, checkpoint} {
		info, err := Inspect(t.Context(), dir)
		check(t, err)
		if info.Format != 1 || info.Migrated || int(info.Tip.Height) != len(blocks)-1 {
			t.Errorf("%s: %+v", dir, info)
		}
	}
}

func TestAMigrationWithoutRoomDoesNotBegin(t *testing.T) {
	original, _ := format1Index(t)
	volume := rigtest.NewVolume(t, 64*size.MiB)
	dir := volume.Dir
	check(t, os.CopyFS(Dir(dir), os.DirFS(Dir(original))))
	defer volume.Fill(rocks.Reserve + 2*size.MiB)()
	greedy := migrationStep{parts: 1, consumes: func(*Snapshot, int) []keyRange {
		return slices.Repeat([]keyRange{{chainFamily, []byte{0}, []byte{0xff}}}, 100)
	}}
	o := testOptions
	o.steps = append(slices.Clone(migrationSteps), greedy)
	if _, err := Open(dir, genesis(t), o); !errors.Is(err, disk.ErrFull) {
		t.Errorf("got %v", err)
	}
	info, err := Inspect(t.Context(), dir)
	if err != nil || info.Format != 1 {
		t.Errorf("it left format %d: %v", info.Format, err)
	}
}

func TestALaterStepCarriesItsWorkAndRetiresAFamily(t *testing.T) {
	_, s := newRecording(t)
	s.Close()
	var carried []string
	later := migrationStep{
		parts:   3,
		retires: []family{undoFamily},
		run: func(_ context.Context, p *migrationPart) error {
			carried = append(carried, string(p.carry))
			p.carry = fmt.Append(slices.Clone(p.carry), p.number)
			return nil
		},
	}
	o := testOptions
	o.steps = append(slices.Clone(migrationSteps), later)
	for range 2 {
		s, err := Open(s.dataDir, genesis(t), o)
		check(t, err)
		if _, ok := s.FamilySizes()["undo"]; ok {
			t.Error("the retired family is still there")
		}
		s.Close()
	}
	if !slices.Equal(carried, []string{"", "0", "01"}) {
		t.Errorf("the parts were given %q", carried)
	}
	expectRefusal(t, s.dataDir, ErrFormat, "upgrade electrod")
}

// loseLogAfterFlushing does what 0.1.0 could: it flushes only some families, and then loses the log.
func loseLogAfterFlushing(t *testing.T, dataDir string, flushed func(family) bool) {
	cache := grocksdb.NewLRUCache(uint64(size.MiB))
	defer cache.Destroy()
	var options []*grocksdb.Options
	families := append([]family{metaFamily, filtersFamily}, format1Families...)
	var names []string
	for _, f := range families {
		names = append(names, familyNames[f])
		base, err := newOptions(f, testOptions, cache)
		check(t, err)
		defer base.Destroy()
		opts, err := grocksdb.GetOptionsFromString(base, "avoid_flush_during_recovery=true")
		check(t, err)
		defer opts.Destroy()
		options = append(options, opts)
	}
	db, handles, err := grocksdb.OpenDbColumnFamilies(options[0], Dir(dataDir), names, options)
	check(t, err)
	how := grocksdb.NewDefaultFlushOptions()
	defer how.Destroy()
	for i, handle := range handles {
		if flushed(families[i]) {
			check(t, db.FlushCF(handle, how))
		}
		handle.Destroy()
	}
	db.Close()
	check(t, removeLogs(Dir(dataDir)))
}

func TestFormat1FamiliesAtDifferentBlocksAreRefused(t *testing.T) {
	rigtest.SkipIfShort(t)
	original, blocks := format1Index(t)
	try := func(name string, flushed func(family) bool, whole bool) {
		t.Run(name, func(t *testing.T) {
			dir := copyIndex(t, original)
			loseLogAfterFlushing(t, dir, flushed)
			s, err := Open(dir, genesis(t), testOptions)
			if err == nil {
				defer s.Close()
			}
			if whole {
				check(t, err)
				expectChain(t, s, blocks)
			} else if !errors.Is(err, ErrDamaged) {
				t.Errorf("got %v", err)
			}
		})
	}
	try("none is flushed", func(family) bool { return false }, true)
	try("all are flushed", func(family) bool { return true }, true)
	for _, odd := range []family{metaFamily, chainFamily, txidsFamily, recentFamily, coinsFamily, undoFamily} {
		// A first sync that was interrupted also leaves chain rows beyond the tip, which no answer reads.
		try(familyNames[odd]+" is ahead", func(f family) bool { return f == odd }, odd == chainFamily)
		try(familyNames[odd]+" is behind", func(f family) bool { return f != odd }, false)
	}
}

// 0.1.0 went on after it had lost a log, which leaves such faults far below the tip.
func TestFormat1RowsThatContradictEachOtherAreRefused(t *testing.T) {
	original, _ := format1Index(t)
	firstRow := func(t *testing.T, s *Snapshot, f family) (key, value []byte) {
		check(t, s.scan(f, s.inOrder, nil, func(k, v []byte) (bool, error) {
			key = bytes.Clone(k)
			value = bytes.Clone(v)
			return false, nil
		}))
		return key, value
	}
	faults := map[string]func(*testing.T, *Snapshot, batch){
		"a coin that a history shows is missing": func(t *testing.T, s *Snapshot, b batch) {
			effect, err := s.readUndo(s.Tip().Height)
			check(t, err)
			for _, coin := range effect.Created {
				b.delete(coinsFamily, coin.appendScriptRowKey(nil))
			}
		},
		"a coin is missing from its script's history": func(t *testing.T, s *Snapshot, b batch) {
			key, _ := firstRow(t, s, historyFamily)
			b.delete(historyFamily, key)
		},
		"a history repeats itself": func(t *testing.T, s *Snapshot, b batch) {
			key, value := firstRow(t, s, recentFamily)
			b.put(recentFamily, key, append(value, byte(Spends))) // another entry of the same transaction
		},
		"the txid lookup does not list": func(t *testing.T, s *Snapshot, b batch) {
			key, _ := firstRow(t, s, txidsFamily)
			b.delete(txidsFamily, key)
		},
		"an unfinished first sync has rows": func(_ *testing.T, _ *Snapshot, b batch) {
			b.put(metaFamily, resumeStateKey, NotStarted)
		},
	}
	for _, want := range slices.Sorted(maps.Keys(faults)) {
		t.Run(want, func(t *testing.T) {
			dir := copyIndex(t, original)
			s, err := Open(dir, nil, testOptions)
			check(t, err)
			b := s.newBatch()
			faults[want](t, s.current, b)
			check(t, b.write(unsynced))
			check(t, s.flush()) // or leaving out the log would be a cure
			b.destroy()
			s.Close()
			for range 2 { // a refusal must not count as done
				_, err = Open(dir, genesis(t), testOptions)
				if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want) {
					t.Fatalf("got %v", err)
				}
			}
		})
	}
}
