package e2e_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

var settingToPaste = regexp.MustCompile(`(?m)^ {21}(\w+=.*)$`)

// linesToPaste runs doctor, and gives what it says to put in bitcoin.conf.
func (s server) linesToPaste(args ...string) (lines []string, out string) {
	s.t.Helper()
	command := slices.Concat(s.Wrapper, []string{s.Program, "doctor"}, rig.LastFlags(s.Args, args))
	printed, _ := exec.CommandContext(rigtest.Context(s.t), command[0], command[1:]...).CombinedOutput()
	for _, match := range settingToPaste.FindAllStringSubmatch(string(printed), -1) {
		lines = append(lines, match[1])
	}
	return lines, string(printed)
}

// The node's one topic is a Lightning node's. Another spelling of its address would make the node drop both.
func TestDoctorsLinesAreSafeToPaste(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	lightning := "tcp://lo" + strings.TrimPrefix(rig.FreeAddr(), "127.0.0.1")
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-zmqpubrawblock=" + lightning}}, nil)
	s := newServer(t, &node.RPC, "--node.blocks-dir=")
	lines, out := s.linesToPaste()
	if !slices.Contains(lines, "rest=1") || !strings.Contains(out, "warn  ZMQ") {
		t.Fatal(out)
	}
	var args []string
	for _, line := range lines {
		args = append(args, "-"+line)
	}
	restart(t, node, args...)

	var topics []struct{ Type string }
	check(t, node.Call(t.Context(), &topics, "getzmqnotifications"))
	left, out := s.linesToPaste("--node.zmq", strings.Replace(lightning, "lo", "127.0.0.1", 1))
	if len(topics) != 2 || len(left) > 0 {
		t.Errorf("after %q the node publishes %v, and doctor says:\n%s", lines, topics, out)
	}
	if _, err := os.Stat(s.DataDir); err == nil {
		t.Error("doctor made the data directory")
	}
}

func TestDoctorsAdviceIsChosenByTheCause(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true, ZMQ: true, Args: []string{"-txindex"}}, smallChain()[:2])
	s := newServer(t, &node.RPC)
	if os.Geteuid() == 0 { // without these, even root is held to a file's mode
		s.Wrapper = []string{"setpriv", "--bounding-set=-dac_override,-dac_read_search"}
	}
	locked := filepath.Join(t.TempDir(), "locked")
	check(t, os.WriteFile(locked, nil, 0o000))
	readOnly := filepath.Join(t.TempDir(), "read-only")
	check(t, os.Mkdir(readOnly, 0o500))
	assumeUTXO := startProxy(t, node)
	assumeUTXO.Set(onAssumeUTXO)
	hash := "--node.password=" + strings.Repeat("a", 32) + "$" + strings.Repeat("b", 64)
	bare := strings.Join(rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, nil).Flags(), " ")

	for _, c := range []struct{ args, says, paste string }{
		{"", "ok node|ok credentials|ok network|ok pruning|ok calls|ok blocks|ok REST|ok ZMQ|ok certificate", ""},
		{bare, "ok transactions read from the block files|ok REST", ""},
		{bare + " --node.blocks-dir=", "warn transactions|warn REST", "txindex=1 rest=1"},
		{"--node.url " + rig.FreeAddr(), "FAIL node", "server=1"},
		{"--node.user a --node.password b", "FAIL credentials|node.password", ""},
		{"--node.user a " + hash, "FAIL credentials|is the hash from an rpcauth line", ""},
		{"--node.cookie-file " + locked + "x", "FAIL credentials|no such file", ""},
		{"--node.cookie-file " + locked, "FAIL credentials|permission denied", "rpccookieperms=group"},
		{"--network signet", "FAIL network|is on regtest", ""},
		{"--node.url " + assumeUTXO.URL(), "warn old blocks|assumeutxo", ""},
		{"--node.zmq " + rig.FreeAddr(), "warn ZMQ|cannot be reached", ""},
		{"--tls.cert-file /no/cert --tls.key-file /no/key", "FAIL certificate", ""},
		{"--data-dir " + filepath.Join(readOnly, "data"), "FAIL data_dir|cannot be written by this user", ""},
	} {
		lines, out := s.linesToPaste(strings.Fields(c.args)...)
		err := lacks("doctor "+c.args, strings.Join(strings.Fields(out), " "), strings.Split(c.says, "|"))
		if err != nil || strings.Join(lines, " ") != c.paste {
			t.Errorf("%v; it says to paste %q, want %q", err, lines, c.paste)
		}
	}
	s.refuses([]string{"is the hash from an rpcauth line"}, "serve", "--node.user=a", hash)
}

func TestVerifyWaitsOutAFullWorkQueue(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	proxy := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, smallChain()[:20]))
	s := newServer(t, &proxy.RPC)
	s.says(true, "index", "at the node's tip")
	var counted, fetched atomic.Bool
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		firstCount := strings.Contains(text, "gettxoutsetinfo") && !counted.Swap(true)
		firstFetch := strings.Contains(text, `"getblock"`) && !fetched.Swap(true)
		if firstCount || firstFetch {
			fullWorkQueue(w, r, text, node)
			return
		}
		node.ServeHTTP(w, r)
	})
	s.verifies()
	if !counted.Load() || !fetched.Load() {
		t.Error("the queue was never full")
	}
}

// Such a node gives the snapshot's height as what it has pruned, though it has deleted nothing.
func TestANodeOnAnAssumeutxoSnapshotIsNotTakenForPruned(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	proxy := startProxy(t, rigtest.Bitcoind(t, prunable(), blocks))
	asksForStatus := func(text string) bool { return strings.Contains(text, "getblockchaininfo") }
	claimPruning := swapInReplies(asksForStatus, []byte(`"pruneheight":0`), []byte(`"pruneheight":111`))
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if asksForStatus(text) {
			claimPruning(w, r, text, node)
			return
		}
		onAssumeUTXO(w, r, text, node)
	})
	s := newServer(t, &proxy.RPC)
	withoutTheTip := filepath.Dir(rigtest.Bitcoind(t, rig.NodeOptions{}, nil).CookieFile)
	s.says(false, "doctor --node.blocks-dir "+filepath.Join(withoutTheTip, "blocks"),
		"ok pruning", "warn old blocks", "room for the whole chain", "ok block files")
	check(t, s.Start("serve"))
	s.awaitLog("runs on an assumeutxo snapshot")
	proxy.Set(nil)
	s.reach(rigtest.Model(t, blocks))
}

func TestDoctorSaysWhatMakesTweaksSlowToBuild(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	s := newServer(t, &rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, nil).RPC, silentOn)
	lines, out := s.linesToPaste()
	if !slices.Contains(lines, "rest=1") || !strings.Contains(strings.Join(strings.Fields(out), " "), "Core 30 or later") {
		t.Error(out)
	}
}
