package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
)

// expectHeights finds each of blocks, and none of stale.
func expectHeights(t *testing.T, s *Store, blocks []*wire.MsgBlock, stale ...*wire.MsgBlock) {
	t.Helper()
	snap := s.Snapshot()
	defer snap.Release()
	for want, block := range blocks {
		got, err := snap.BlockHeight(chain.BlockHash(block.BlockHash()))
		if err != nil || int(got) != want {
			t.Fatalf("block %d is at %d: %v", want, got, err)
		}
	}
	for _, block := range stale {
		if _, err := snap.BlockHeight(chain.BlockHash(block.BlockHash())); !errors.Is(err, ErrNotFound) {
			t.Fatalf("a stale block: %v", err)
		}
	}
}

func expectNoHeights(t *testing.T, s *Store) {
	t.Helper()
	if _, err := s.current.BlockHeight(s.Genesis()); !errors.Is(err, ErrNotIndexed) {
		t.Fatalf("without the index: %v", err)
	}
}

// emptyBlocks mines count blocks on top of base. Each owner gives another branch.
func emptyBlocks(base []*wire.MsgBlock, count int, owner chaingen.Owner) []*wire.MsgBlock {
	blocks := slices.Clone(base)
	for range count {
		parent := &blocks[len(blocks)-1].Header
		blocks = append(blocks, chaingen.Mine(parent, chain.Height(len(blocks)), owner, 0, nil))
	}
	return blocks
}

// twoBranches share their first 21 blocks.
func twoBranches() (first, second []*wire.MsgBlock) {
	trunk := emptyBlocks([]*wire.MsgBlock{chaingen.Genesis()}, 20, 1)
	return emptyBlocks(trunk, 5, 2), emptyBlocks(trunk, 6, 3)
}

// moveTo rolls s back to a height, and then applies the blocks above it.
func moveTo(t *testing.T, s *Store, height chain.Height, blocks []*wire.MsgBlock) {
	t.Helper()
	for s.Tip().Height > height {
		_, err := s.Rollback(nil)
		check(t, err)
	}
	_, err := s.Apply(parse(t, blocks[height+1:]...), 100)
	check(t, err)
}

func reopen(t *testing.T, s *Store, adjust func(*Options)) *Store {
	t.Helper()
	s.Close()
	o := testOptions
	adjust(&o)
	s, err := Open(s.dataDir, genesis(t), o)
	check(t, err)
	return s
}

func asUsual(*Options) {}

func TestHeightsFollowTheFirstSyncAndAReorg(t *testing.T) {
	first, second := twoBranches()
	s, err := Open(t.TempDir(), genesis(t), testOptions)
	check(t, err)
	defer s.Close()
	loader := s.LoadChain()
	defer loader.Discard()
	for _, block := range parse(t, first[1:11]...) {
		_, err := loader.Add(block)
		check(t, err)
	}
	check(t, loader.Commit(NotStarted))
	expectNoHeights(t, s)
	check(t, s.CommitResumeState(nil))
	expectHeights(t, s, first[:11], first[11:]...)

	moveTo(t, s, 10, first)
	expectHeights(t, s, first, second[21:]...)
	moveTo(t, s, 20, second)
	expectHeights(t, s, second, first[21:]...)
}

func TestAnOptionalIndexIsDroppedAndAddedAlone(t *testing.T) {
	blocks, _ := twoBranches()
	s := newStore(t, t.TempDir(), blocks, 100)
	with := dump(t, s)
	s = reopen(t, s, func(o *Options) { o.Indexes = map[OptionalIndex]bool{BlockHeights: false} })
	expectNoHeights(t, s)
	expectSound(t, s)
	without := dump(t, s)
	for key, value := range without {
		if with[key] != value {
			t.Errorf("dropping changed %s", key)
		}
	}
	if want := len(with) - len(blocks) - 1; len(without) != want { // a row for each block, and the status
		t.Errorf("%d rows are left, want %d", len(without), want)
	}
	s = reopen(t, s, asUsual)
	defer s.Close()
	if !maps.Equal(with, dump(t, s)) {
		t.Error("it came back with other rows")
	}
}

func TestAnOptionalIndexThatWasLeftBehindNeverAnswersWrongly(t *testing.T) {
	first, second := twoBranches()
	for name, c := range map[string]struct {
		fork        chain.Height
		blocks, old []*wire.MsgBlock
	}{
		"the chain grew":     {25, emptyBlocks(first, 3, 2), nil},
		"it changed branch":  {20, second, first[21:]},
		"it became shorter":  {20, first[:21], first[21:]},
		"it kept its height": {20, second[:26], first[21:]},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t, t.TempDir(), first, 100)
			s = reopen(t, s, func(o *Options) { o.optional = []optionalIndex{} })
			moveTo(t, s, c.fork, c.blocks)

			reader, err := OpenReadOnly(t.Context(), s.dataDir, testOptions)
			check(t, err)
			defer reader.Close()
			expectNoHeights(t, reader)
			expectSound(t, reader)

			s = reopen(t, s, asUsual)
			defer s.Close()
			expectHeights(t, s, c.blocks, c.old...)
			expectSound(t, s)
		})
	}
}

func TestAnOptionalIndexOfAnotherVersionIsBuiltAgain(t *testing.T) {
	blocks, _ := twoBranches()
	later := heightsIndex
	later.version++
	later.add = func(b batch, id chain.BlockID) {
		b.put(heightsFamily, id.Hash[:], heightRow(id.Height+1000))
	}
	s := newStore(t, t.TempDir(), blocks, 100)
	s = reopen(t, s, func(o *Options) { o.optional = []optionalIndex{later} })
	height, err := s.current.BlockHeight(s.Genesis())
	if err != nil || height != 1000 {
		t.Errorf("the later version says %d: %v", height, err)
	}
	s = reopen(t, s, asUsual)
	defer s.Close()
	expectHeights(t, s, blocks)
}

func TestAFamilyOfALaterBuildIsLeftAlone(t *testing.T) {
	first, second := twoBranches()
	s := newStore(t, t.TempDir(), first, 100)
	handle, err := s.db.CreateColumnFamily(s.options[metaFamily], "later")
	check(t, err)
	s.unknown = append(s.unknown, handle)
	s.stamps["later"] = 1
	check(t, s.change(unsynced, func(_ *Snapshot, b batch, _ *contents) error {
		b.rows.PutCF(handle, []byte("key"), []byte("value"))
		return nil
	}))
	s = reopen(t, s, asUsual)
	moveTo(t, s, 20, second)
	s = reopen(t, s, asUsual)
	defer s.Close()
	expectSound(t, s)
	value, err := s.db.GetCF(s.current.inOrder, s.unknown[0], []byte("key"))
	check(t, err)
	defer value.Free()
	if string(value.Data()) != "value" || s.stamps["later"] != 1 {
		t.Errorf("its row is %q, and the stamps are %v", value.Data(), s.stamps)
	}
}

func TestCatchingUpResumesAfterItsLastWholeBatch(t *testing.T) {
	blocks, _ := twoBranches()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	added := 0
	later := heightsIndex
	later.version++
	later.batchBlocks = 4
	later.add = func(b batch, id chain.BlockID) {
		added++
		heightsIndex.add(b, id)
		if id.Height == 10 {
			cancel()
		}
	}
	o := testOptions
	o.optional = []optionalIndex{later}
	s := newStore(t, t.TempDir(), blocks, 100)
	s.Close()
	if _, err := OpenContext(ctx, s.dataDir, genesis(t), o); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}

	s, err := Open(s.dataDir, genesis(t), o)
	check(t, err)
	defer s.Close()
	if added != len(blocks) {
		t.Errorf("%d blocks were added, of %d", added, len(blocks))
	}
	expectHeights(t, s, blocks)
	expectSound(t, s)
}

func TestAnUnknownOptionalIndexCannotBeAskedFor(t *testing.T) {
	o := testOptions
	o.Indexes = map[OptionalIndex]bool{"hights": true}
	_, err := Open(t.TempDir(), genesis(t), o)
	if err == nil || err.Error() != `this build has no optional index named "hights"` {
		t.Errorf("got %v", err)
	}
}
