package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

func TestAGrownIndexFoldsToTheSizeOfABulkBuiltOne(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	t.Parallel()
	rigtest.SkipIfShort(t)
	blocks := rigtest.Chain(chaingen.Shape{Txs: 50_000, TxsPerBlock: 2000, EmptyTail: 10})
	m := rigtest.Model(t, blocks)
	sim := rigtest.Simnode(t, chain.Regtest, blocks[:1])
	usualSegments := func(_ *config.Config, p *plan) { p.store.SegmentKeys = 0 }
	stopAndMeasure := func(st *stack) (total float64) {
		st.stop()
		check(t, filepath.Walk(st.dir, func(_ string, info fs.FileInfo, err error) error {
			total += float64(info.Size())
			return err
		}))
		return total
	}

	grown := setup{dir: t.TempDir(), node: &sim.RPC, undoBlocks: 10, adjust: usualSegments}
	start(t, grown).stop()
	var unfolded float64
	for _, part := range [][2]int{{1, 120}, {120, len(blocks)}} { // the second fold merges into the first one's pages
		rigtest.Submit(t, &sim.RPC, blocks[part[0]:part[1]]...)
		unfolded = stopAndMeasure(start(t, grown))
		d, err := openDaemon(t.Context(), grown)
		check(t, err)
		check(t, d.store.Fold(t.Context(), store.FoldOptions{}))
		d.close()
	}
	st := start(t, grown)
	st.expect(m)
	folded := stopAndMeasure(st)
	st = start(t, setup{node: &sim.RPC, undoBlocks: 10, adjust: usualSegments})
	st.expect(m)
	bulk := stopAndMeasure(st)
	t.Logf("bulk-built %.0f bytes; folded %.3f times that, and %.3f before", bulk, folded/bulk, unfolded/bulk)
	if folded > 1.05*bulk || unfolded < 1.2*bulk {
		t.Fail()
	}
}

func TestAFailedFoldIsAWarningUnlessItMetDamage(t *testing.T) {
	s, _ := indexAndSnapshot(t)
	d := quietDaemon(t, s)
	defer d.close()
	shown := func(severity status.Severity) string { return strings.Join(d.troubles.Texts(severity), "") }

	d.reportFold(errors.New("no room"))
	if !strings.Contains(shown(status.Warning), "no room") || shown(status.Failure) != "" {
		t.Errorf("warnings %q, failures %q", shown(status.Warning), shown(status.Failure))
	}
	d.reportFold(fmt.Errorf("%w: 7.sst", store.ErrDamaged))
	d.reportFold(nil)
	expectError(t, d.ready(), "7.sst; check the disk, then delete")
	if shown(status.Warning) != "" {
		t.Errorf("still warns %q", shown(status.Warning))
	}
}
