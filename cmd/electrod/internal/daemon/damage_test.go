package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

// harm is a way to damage one kind of RocksDB's files.
type harm struct{ how, what string }

const (
	logFiles      = "*.log"
	manifestFiles = "MANIFEST-*"
)

var harms = []harm{
	{"delete", logFiles}, {"cut", logFiles}, {"flip", logFiles},
	{"delete", manifestFiles}, {"cut", manifestFiles}, {"flip", manifestFiles},
}

func (h harm) String() string { return h.how + " " + h.what }

// targets are the files in a data directory that have something to lose.
func (h harm) targets(t *testing.T, dataDir string) []string {
	paths, err := filepath.Glob(filepath.Join(store.Dir(dataDir), h.what))
	check(t, err)
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		check(t, err)
		return info.Size() == 0
	})
}

// inflict damages one of the targets, or now and then all of them.
func (h harm) inflict(t *testing.T, r *rand.Rand, dataDir string) {
	paths := h.targets(t, dataDir)
	if r.IntN(4) > 0 {
		paths = []string{paths[r.IntN(len(paths))]}
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		check(t, err)
		at := r.IntN(len(content))
		if r.IntN(2) == 0 { // the end of a MANIFEST names tables that are still there
			at = len(content) - 1 - r.IntN(min(len(content), 2000))
		}
		t.Logf("%s %s at %d of %d", h.how, filepath.Base(path), at, len(content))
		switch h.how {
		case "delete":
			check(t, os.Remove(path))
		case "cut":
			check(t, os.Truncate(path, int64(at)))
		case "flip":
			content[at] ^= 1 << r.IntN(8)
			check(t, os.WriteFile(path, content, 0o600))
		}
	}
}

func indexFiles(t *testing.T, dataDir string) map[string][]byte {
	entries, err := os.ReadDir(store.Dir(dataDir))
	check(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(store.Dir(dataDir), entry.Name()))
		check(t, err)
	}
	return files
}

// The outcomes of a trial that passes.
const (
	recovered = "recovered"
	refused   = "refused"
	// The index was whole at an earlier stage of its first sync, whose files have since been deleted.
	refusedBySync = "refused by the first sync"
)

// tryHarm damages a copy of an index. The copy must be refused as damaged, or come to the model's answers.
func tryHarm(t *testing.T, r *rand.Rand, l life, h harm) (outcome string) {
	original := l.dir
	l.dir = t.TempDir()
	check(t, os.CopyFS(l.dir, os.DirFS(original)))
	h.inflict(t, r, l.dir)

	damaged := indexFiles(t, l.dir)
	expectUntouched := func() {
		if !maps.EqualFunc(damaged, indexFiles(t, l.dir), bytes.Equal) {
			t.Fatal("the index's files were changed")
		}
	}
	info, inspectErr := store.Inspect(t.Context(), l.dir)
	reader, readErr := store.OpenReadOnly(t.Context(), l.dir, smallStore)
	if readErr == nil {
		reader.Close()
	}
	expectUntouched()
	opened, openErr := store.Open(l.dir, nil, smallStore)
	if openErr != nil {
		for _, err := range []error{inspectErr, readErr, openErr} {
			if !errors.Is(err, store.ErrDamaged) {
				t.Fatalf("Inspect: %v\nOpenReadOnly: %v\nOpen: %v", inspectErr, readErr, openErr)
			}
		}
		expectUntouched()
		t.Log(openErr)
		return refused
	}
	tip := opened.Tip()
	opened.Close()
	if inspectErr != nil || info.Tip != tip || (readErr != nil && info.Migrated) {
		t.Fatalf("it opens at %v; Inspect: %v, %v; OpenReadOnly: %v", tip, info.Tip, inspectErr, readErr)
	}

	d, err := openDaemon(t.Context(), l.setup)
	check(t, err)
	_, err = d.firstSync(t.Context())
	d.close()
	if errors.Is(err, store.ErrDamaged) {
		t.Log(err)
		return refusedBySync
	}
	check(t, err)
	l.finish(t)
	return recovered
}

// damageTally counts trials by phase, by harm, and by harm and outcome.
type damageTally struct {
	trials int
	counts map[string]int
}

func (d *damageTally) add(phase string, h harm, outcome string) {
	d.trials++
	d.counts[phase]++
	d.counts[h.String()]++
	d.counts[h.String()+": "+outcome]++
}

func (d *damageTally) missed() (names []string) {
	names = append(slices.Clone(phases), cleanStop)
	for _, h := range harms {
		names = append(names, h.String())
	}
	return slices.DeleteFunc(names, func(name string) bool { return d.counts[name] > 0 })
}

// DAMAGE_TRIALS sets how many, at least. Each is on a copy of an index that was killed or stopped.
func TestDamageToTheLogOrTheManifestGivesNoWrongAnswer(t *testing.T) {
	t.Parallel()
	rigtest.SkipIfShort(t)
	const stopsInALife = 13
	want := rigtest.Scale(t, "DAMAGE_TRIALS", 8)
	perStop := min(want/stopsInALife+1, len(harms))
	tally := damageTally{counts: map[string]int{}}
	turn := 0
	tryAtStop := func(t *testing.T, seed uint64, l life, phase string) {
		if len(harms[0].targets(t, l.dir)) > 1 {
			tally.counts["stops with several logs"]++
		}
		for tried := 0; tried < perStop; turn++ {
			h := harms[turn%len(harms)]
			if len(h.targets(t, l.dir)) == 0 {
				continue
			}
			tried++
			t.Run(fmt.Sprint(phase, ", ", h), func(t *testing.T) {
				outcome := tryHarm(t, rand.New(rand.NewPCG(seed, uint64(turn))), l, h)
				tally.add(phase, h, outcome)
				if h.what == logFiles && outcome != recovered {
					t.Error("damage to the log alone must not need a resync")
				}
			})
		}
	}
	for seed := uint64(0); !t.Failed() && (tally.trials < want || len(tally.missed()) > 0); seed++ {
		if seed > uint64(want/stopsInALife+10) {
			t.Fatalf("the trials keep missing %q", tally.missed())
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			crashLife(t, seed, t.TempDir(), func(l life, phase string) { tryAtStop(t, seed, l, phase) })
		})
	}
	t.Log(tally.trials, "trials")
	for _, name := range slices.Sorted(maps.Keys(tally.counts)) {
		t.Log(name, tally.counts[name])
	}
}

// Format 1 kept the first sync's resume state in the log, so there a lost log may need a resync.
func TestFormat1WithADamagedLogGivesNoWrongAnswer(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	t.Parallel()
	rigtest.SkipIfShort(t)
	dir := t.TempDir()
	check(t, exec.Command("tar", "-xzf", fixturePath(1), "--no-same-owner", "-C", dir).Run())
	raw, err := os.ReadFile(filepath.Join(dir, "blocks"))
	check(t, err)
	var blocks []*wire.MsgBlock
	for in := bytes.NewReader(raw); in.Len() > 0; {
		block := new(wire.MsgBlock)
		check(t, block.Deserialize(in))
		blocks = append(blocks, block)
	}
	sim := rigtest.Simnode(t, chain.Regtest, blocks)
	m := rigtest.Model(t, blocks)
	for state, want := range map[string]string{
		"collecting": recovered,
		"joining":    refusedBySync,
		"building":   refusedBySync,
		"serving":    recovered,
	} {
		for _, h := range []harm{{"delete", logFiles}, {"flip", logFiles}} {
			t.Run(fmt.Sprint(state, ", ", h), func(t *testing.T) {
				l := life{setup{dir: filepath.Join(dir, state), node: &sim.RPC, undoBlocks: 4}, m}
				got := tryHarm(t, rand.New(rand.NewPCG(1, 1)), l, h)
				if got != want {
					t.Errorf("it was %s, want %s", got, want)
				}
			})
		}
	}
}
