package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestBlockFilesAreFoundBesideTheCookieAndLeftOutOfSnapshots(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	dir := filepath.Join(filepath.Dir(node.CookieFile), "blocks")
	s := serve(t, &node.RPC)
	s.expectLogged(`blocks_over="the file system"`, 1)
	s.says(true, "status", "block files in use, from "+dir)
	s.says(true, "doctor", "ok block files 1 in "+dir)
	s.says(true, "doctor --node.blocks-dir=", "ok block files not read")
	s.says(true, "doctor --node.blocks-dir "+t.TempDir(), "warn block files no block files in", "blocksdir")
	other := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	s.says(true, "doctor --node.blocks-dir "+filepath.Dir(filepath.Dir(other.CookieFile)), "lacks the node's last block")

	node.Stop()
	tx := blocks[110].Transactions[3]
	s.says(true, "query blockchain.transaction.get "+tx.TxHash().String(), hexOfWire(tx))
	s.stop()
	snapshot := t.TempDir()
	s.says(true, "snapshot "+snapshot, "the snapshot is done")
	const positions = "block-positions"
	_, err := os.Stat(filepath.Join(s.DataDir, positions))
	if err != nil || strings.Contains(fmt.Sprint(fingerprintTree(t, snapshot)), positions) {
		t.Errorf("the positions are in the snapshot, or not in data_dir (%v)", err)
	}
}

func TestDoctorsAdviceOpensNewBlockFilesAndNoWallet(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	const stranger = 54321
	_, err := exec.LookPath("setfacl")
	rigtest.Need(t, "setfacl", err)
	home := filepath.Join(t.TempDir(), "the node's home")
	check(t, os.Mkdir(home, 0o700))
	rigtest.Need(t, "root", os.Chown(home, stranger+1, stranger+1))
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{Dir: home, Args: []string{"-fastprune"}}, blocks[:105])
	check(t, node.Call(t.Context(), nil, "createwallet", "savings"))

	// The test's own directories are closed to other users.
	public, err := os.MkdirTemp("", "electrod-stranger")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(public) })
	run(t, "install", "-m", "755", program, node.CookieFile, public)
	check(t, os.Chmod(public, 0o755))
	asStranger := func(name string, args ...string) (string, error) {
		cmd := exec.CommandContext(rigtest.Context(t), name, args...)
		cmd.Dir = public
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: stranger, Gid: stranger}}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	dir := filepath.Join(home, "regtest", "blocks")
	own := []string{"--node.cookie-file", public + "/.cookie", "--node.blocks-dir", dir, "--data-dir", public + "/data"}
	doctor := func() string {
		out, _ := asStranger(public+"/electrod", rig.LastFlags([]string{"doctor"}, node.Flags(), own)...)
		return out
	}

	advice := doctor()
	if !strings.Contains(advice, "warn  block files") {
		t.Fatalf("before the advice:\n%s", advice)
	}
	for line := range strings.Lines(advice) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), "sudo "); ok {
			run(t, "sh", "-c", command)
		}
	}
	before, _ := filepath.Glob(filepath.Join(dir, "blk*.dat"))
	rigtest.Submit(t, &node.RPC, blocks[105:]...)
	after, _ := filepath.Glob(filepath.Join(dir, "blk*.dat"))
	verdict := doctor()
	if len(after) == len(before) || !strings.Contains(verdict, fmt.Sprintf("ok    block files  %d in", len(after))) {
		t.Errorf("with %d files, up from %d:\n%s", len(after), len(before), verdict)
	}

	wallets, _ := filepath.Glob(filepath.Join(home, "regtest", "wallets", "savings", "*"))
	if len(wallets) == 0 {
		t.Fatal("the node has made no wallet")
	}
	for _, secret := range slices.Concat(wallets, []string{node.CookieFile}) {
		if _, err := asStranger("test", "-r", secret); err == nil {
			t.Errorf("%s can be read", secret)
		}
	}
	for _, path := range append(after, dir) {
		if _, err := asStranger("test", "-w", path); err == nil {
			t.Errorf("%s can be written", path)
		}
	}
}
