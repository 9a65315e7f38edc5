package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
	"electrod/store/backup"
)

// fixture is what a release wrote: data directories in several states, and a
// snapshot, with their chain and the answers that they must give.
type fixture struct {
	dir     string
	blocks  []*wire.MsgBlock
	Tip     rig.Tip
	Scripts map[string]model.Answers
}

func openFixture(t *testing.T, format uint32) *fixture {
	f := &fixture{dir: t.TempDir()}
	archive := fmt.Sprintf("testdata/format-%d.tar.gz", format)
	check(t, exec.Command("tar", "-xzf", archive, "--no-same-owner", "-C", f.dir).Run())
	answers, err := os.ReadFile(filepath.Join(f.dir, "answers.json"))
	check(t, err)
	check(t, json.Unmarshal(answers, f))
	raw, err := os.ReadFile(filepath.Join(f.dir, "blocks"))
	check(t, err)
	for in := bytes.NewReader(raw); in.Len() > 0; {
		block := new(wire.MsgBlock)
		check(t, block.Deserialize(in))
		f.blocks = append(f.blocks, block)
	}
	return f
}

func (f *fixture) expect(t *testing.T, s server) {
	t.Helper()
	scripts := slices.Sorted(maps.Keys(f.Scripts))
	tip, answers, err := s.dial().Survey(scripts)
	check(t, err)
	if tip != f.Tip || len(scripts) == 0 {
		t.Fatalf("the tip is %v, want %v; %d scripts", tip, f.Tip, len(scripts))
	}
	for i, script := range scripts {
		want := f.Scripts[script]
		if !reflect.DeepEqual(answers[i], want) {
			t.Fatalf("script %s:\n got %.600s\nwant %.600s", script, fmt.Sprint(answers[i]), fmt.Sprint(want))
		}
	}
	s.verifies()
}

// releasedFormats each have a fixture. A format gets one when it is released.
var releasedFormats = []uint32{1, 2}

// No release may need a resync. If this fails, mend the code or add a migration; never write a fixture again.
func TestReleasedFormats(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	for _, format := range releasedFormats {
		f := openFixture(t, format)
		node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, f.blocks)
		var s server
		for _, state := range []string{"collecting", "joining", "building", "snapshot", "serving"} {
			s = newServer(t, &node.RPC, "--index.undo-blocks", "4")
			dir := filepath.Join(f.dir, state)
			if state == "snapshot" {
				s.says(true, "restore "+dir, fmt.Sprint("height=", f.Tip.Height))
			} else {
				check(t, os.Rename(dir, s.DataDir))
			}
			s.serve()
			f.expect(t, s)
			log := s.Log()
			if strings.Contains(log, "from_height=0") || strings.Contains(log, "level=WARN") {
				t.Errorf("format %d, %s: it began again, or complained:\n%s", format, state, log)
			}
			if state != "serving" {
				s.stop()
			}
		}

		// The old index must also take changes: a reorg through its undo records into its pages.
		f.expect(t, s)
		const depth = 21
		fork := f.blocks[:len(f.blocks)-depth]
		for range depth + 1 {
			fork = extend(fork, 1)
		}
		rigtest.Submit(t, &node.RPC, fork[len(f.blocks)-depth:]...)
		s.reach(truth(t, &node.RPC, fork), slices.Collect(maps.Keys(f.Scripts))...)
		s.verifies()
	}
}

// An operator copies the index before upgrading it, and the earlier release must still restore that copy.
func TestAnIndexOfAnOlderFormatIsUpgradedOnlyOnRequest(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	f := openFixture(t, 1)
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, f.blocks)
	s := newServer(t, &node.RPC, "--index.undo-blocks", "4")
	check(t, os.Rename(filepath.Join(f.dir, "serving"), s.DataDir))
	expectSnapshotOf := func(want uint32) {
		t.Helper()
		dir := filepath.Join(t.TempDir(), "snapshot")
		s.says(true, "snapshot "+dir)
		manifest, err := backup.Read(dir)
		check(t, err)
		if manifest.Format != want {
			t.Errorf("the manifest names format %d, want %d", manifest.Format, want)
		}
	}
	s.says(false, "verify", "run electrod index")
	expectSnapshotOf(1)
	s.says(true, "index", "upgrading the index", "the index is upgraded")
	expectSnapshotOf(store.FormatVersion)
	s.verifies()
}
