package e2e_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestAFileSystemWithoutHardLinksWillDo(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	library := filepath.Join(t.TempDir(), "nolinks.so")
	output(t, exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-o", library, "testdata/nolinks/nolinks.c"))
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	s := newServer(t, &node.RPC)
	s.Wrapper = []string{"env", "LD_PRELOAD=" + library}
	s.serve()
	s.reach(rigtest.Model(t, blocks))

	snapshot := t.TempDir()
	s.says(false, "snapshot "+snapshot, "without hard links", "stop electrod")
	s.stop()
	s.says(true, "snapshot "+snapshot, "the snapshot is done")
	s.verifies()
}
