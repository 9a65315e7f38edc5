package health

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"electrod/cmd/electrod/internal/datadir"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/sync/bulk"
)

func TestTheZMQAddressToAdviseCannotClash(t *testing.T) {
	for _, c := range []struct {
		inUse []string
		want  string // for a node on another machine, where no port is tried
	}{
		{nil, "tcp://0.0.0.0:28400"},
		{[]string{"ipc:///run/blocks", "tcp://127.0.0.1:28400"}, "tcp://0.0.0.0:28401"},
		{[]string{"tcp://127.0.0.1:28332", "tcp://*:28333"}, "tcp://*:28333"},
	} {
		got := safeZMQAddress(c.inUse, false)
		if got != c.want {
			t.Errorf("beside %q: got %s, want %s", c.inUse, got, c.want)
		}
	}
}

func TestCoreThatPrunesByItselfCannotBeHeld(t *testing.T) {
	finding := assessHold(node.Features{PruneMode: true, AutoPrune: true}, node.PruneLock{}, true)
	if finding.Severity != status.Warning || fmt.Sprint(finding.Paste) != "[prune=1]" {
		t.Errorf("%+v", finding)
	}
}

func TestWhatTheFirstSyncHasWrittenIsNotNeededAgain(t *testing.T) {
	dir := t.TempDir()
	c := &Checks{dir: datadir.New(dir, chain.Regtest, slog.Default())}
	nodeSize := size.GiB
	for bulk.PeakDisk(nodeSize) < 2*c.dir.FreeSpace()+size.GiB {
		nodeSize *= 2
	}
	before := c.Disk(nodeSize, true)
	sparse := filepath.Join(dir, "written")
	rigtest.Check(t, os.WriteFile(sparse, nil, 0o600))
	rigtest.Check(t, os.Truncate(sparse, int64(bulk.PeakDisk(nodeSize))))
	after := c.Disk(nodeSize, true)
	if before.Severity != status.Warning || after.Severity != c.Disk(0, false).Severity {
		t.Errorf("before: %v; after: %v", before, after)
	}
}
