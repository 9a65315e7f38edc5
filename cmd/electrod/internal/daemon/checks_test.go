package daemon

import (
	"fmt"
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/sync/bulk"
)

func expectWarned(t *testing.T, d *Daemon, text string, want bool) {
	t.Helper()
	warnings := fmt.Sprint(d.reporter().warnings())
	if strings.Contains(warnings, text) != want {
		t.Errorf("a warning with %q should be there: %v; got %s", text, want, warnings)
	}
}

func TestAnEmptyMainnetNodeIsTakenAtItsFullSize(t *testing.T) {
	t.Parallel()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{Network: chain.Mainnet}, nil)
	volume := rigtest.NewVolume(t, 16*size.MiB)
	d := quietDaemon(t, setup{dir: volume.Dir, node: rigtest.HidingForks(t, bitcoind)})
	var out strings.Builder
	check(t, d.Doctor(t.Context(), &out, nil))
	need := fmt.Sprint("needs about ", bulk.PeakDisk(897e9))
	if !strings.Contains(out.String(), need) || !strings.Contains(out.String(), "the node has no peers") {
		t.Errorf("want %q, and a word on peers, in:\n%s", need, &out)
	}
}

func TestALackOfPeersIsToldOnceTheNodeHasHadTimeToFindSome(t *testing.T) {
	t.Parallel()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{Network: chain.Signet}, nil)
	d, err := openDaemon(t.Context(), setup{dir: t.TempDir(), node: &bitcoind.RPC})
	check(t, err)
	defer d.close()
	for _, settled := range []bool{false, true} {
		d.nodeWatcher.Recheck(t.Context(), d.store, settled)
		expectWarned(t, d, "the node has no peers", settled)
	}
}

// A node may be offline on purpose, so it is not waited for.
func TestAPeerlessNodeThatIsYearsBehindIsIndexedWithAWarning(t *testing.T) {
	t.Parallel()
	blocks, _ := rigtest.EarlyMainnet(t)
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{Network: chain.Mainnet}, blocks[:20])
	d := quietDaemon(t, setup{dir: t.TempDir(), node: rigtest.HidingForks(t, bitcoind)})
	check(t, d.Index(rigtest.Context(t)))
	expectWarned(t, d, "over a month old", true)
}
