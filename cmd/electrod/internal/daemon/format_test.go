package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
	"electrod/store/backup"
)

func fixturePath(format uint32) string {
	return fmt.Sprintf("../../../../tests/e2e/testdata/format-%d.tar.gz", format)
}

// TestWriteThisFormatsFixture makes what tests/e2e's TestReleasedFormats reads. It
// is run once for each format, when that is released, and never replaces a fixture.
func TestWriteThisFormatsFixture(t *testing.T) {
	if os.Getenv("WRITE_FIXTURE") == "" {
		t.Skip("WRITE_FIXTURE is not set")
	}
	archive := fixturePath(store.FormatVersion)
	if _, err := os.Stat(archive); err == nil {
		t.Fatalf("%s exists", archive)
	}
	out := t.TempDir()
	blocks := fixtureChain()
	sim := rigtest.Simnode(t, chain.Regtest, blocks[:len(blocks)-21])
	s := setup{dir: t.TempDir(), node: &sim.RPC, budget: tiny, undoBlocks: 4}
	s.budget.Checkpoint = 5 * time.Millisecond
	keep := func(name string) { check(t, os.CopyFS(filepath.Join(out, name), os.DirFS(s.dir))) }
	keepFirstSync(t, s, keep)

	// Some blocks are folded, some are half-way through a fold, and the last is only in RocksDB's log.
	st := start(t, s)
	grow := func(from, to int) { // counted back from the end
		rigtest.Submit(t, &sim.RPC, blocks[len(blocks)-from:len(blocks)-to]...)
		st.reach(rigtest.Model(t, blocks[:len(blocks)-to]))
	}
	grow(21, 8)
	check(t, st.store.Fold(t.Context(), store.FoldOptions{}))
	grow(8, 2)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := st.store.Fold(ctx, store.FoldOptions{Rate: 20_000}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the fold was not interrupted: %v", err)
	}
	grow(2, 1)
	checkpoint, err := st.store.Checkpoint()
	check(t, err)
	_, err = backup.Write(t.Context(), checkpoint, filepath.Join(out, "snapshot"), &st.progress)
	check(t, errors.Join(err, os.RemoveAll(checkpoint)))
	grow(1, 0)
	st.stop()
	keep("serving")

	writeExpectations(t, out, blocks)
	tar := exec.Command("tar", "-czf", archive, "--sort=name", "--numeric-owner", "--exclude=LOG*", "-C", out, ".")
	check(t, tar.Run())
}

// fixtureChain has a block with several runs of txids, and a history of several pages.
func fixtureChain() []*wire.MsgBlock {
	const deep = chaingen.Owner(5000)
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 150, TxsPerBlock: 10})
	mine := func(txs ...*wire.MsgTx) {
		parent := &blocks[len(blocks)-1].Header
		blocks = append(blocks, chaingen.Mine(parent, chain.Height(len(blocks)), deep, 0, txs))
	}
	for range 1 + chaingen.Maturity {
		mine()
	}
	coin := chaingen.CoinOf(blocks[len(blocks)-1-chaingen.Maturity].Transactions[0], 0, deep)
	for _, count := range append([]int{2100}, slices.Repeat([]int{3}, 20)...) {
		var txs []*wire.MsgTx
		for range count {
			tx := chaingen.Spend([]chaingen.Coin{coin}, deep.Pay(coin.Value-1000))
			if count < 10 {
				tx.AddTxOut((deep + chaingen.Owner(len(blocks)+len(txs))).Pay(500))
			}
			coin = chaingen.CoinOf(tx, 0, deep)
			txs = append(txs, tx)
		}
		mine(txs...)
	}
	return blocks
}

// keepFirstSync runs the first sync, and keeps it as it stands in each of its stages.
func keepFirstSync(t *testing.T, s setup, keep func(name string)) {
	stages := []string{"collecting", "joining", "building"}
	for next := 0; ; {
		d, err := openDaemon(t.Context(), s)
		check(t, err)
		err = syncToNextCommit(t.Context(), d)
		snap := d.store.Snapshot()
		saved := snap.ResumeState() // the stage, and the first shard that it has not finished
		height := snap.Tip().Height
		snap.Release()
		d.close()
		switch {
		case err != nil && !errors.Is(err, context.Canceled):
			t.Fatal(err)
		case saved == nil && next < len(stages):
			t.Fatalf("the sync never stopped while %s", stages[next])
		case saved == nil:
			return
		case int(saved[0]) == next && height > 110 && (next == 0 || saved[1] > 0):
			keep(stages[next])
			next++
		}
	}
}

// writeExpectations takes the answers from the model, which shares no code with the index.
func writeExpectations(t *testing.T, dir string, blocks []*wire.MsgBlock) {
	m := rigtest.Model(t, blocks)
	expected := struct {
		Tip     rig.Tip
		Scripts map[string]model.Answers
	}{rig.TipOf(m), map[string]model.Answers{}}
	for _, script := range m.Scripts() {
		expected.Scripts[script] = m.Answers(script)
	}
	write := func(name string, content func(io.Writer) error) {
		file, err := os.Create(filepath.Join(dir, name))
		check(t, err)
		check(t, errors.Join(content(file), file.Close()))
	}
	write("answers.json", func(w io.Writer) error { return json.NewEncoder(w).Encode(expected) })
	write("blocks", func(w io.Writer) (err error) {
		for _, block := range blocks {
			err = errors.Join(err, block.Serialize(w))
		}
		return err
	})
}
