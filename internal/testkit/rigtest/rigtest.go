// Package rigtest is the rig for tests: it cleans up, and fails the test in place of returning errors.
package rigtest

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/simnode"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Need skips a test that lacks a real part, except in CI, where that is a failure.
func Need(t testing.TB, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must have %s: %v", what, err)
	}
	t.Skipf("needs %s: %v", what, err)
}

// Scale reads how much of a long test to run from a variable.
func Scale(t testing.TB, variable string, usual int) int {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return usual
	}
	n, err := strconv.Atoi(text)
	Check(t, err)
	return n
}

// Patience only ends a test that would otherwise hang; no test measures speed.
const Patience = time.Minute

// Context ends with the test, or when patience runs out.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually repeats check until it passes.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(pause)
	}
}

// SkipIfShort leaves a slow test out of -short, under which the race detector runs. It is for those that would show
// the detector nothing that a quicker one does not.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow, and shows the race detector nothing new")
	}
}

// SkipUnlessLong leaves a slow test to `make test-long`.
func SkipUnlessLong(t testing.TB) {
	t.Helper()
	if os.Getenv("LONG") == "" {
		t.Skip("it is slow; make test-long runs it")
	}
}

// Chain generates blocks and puts genesis in front.
func Chain(shape chaingen.Shape) []*wire.MsgBlock {
	return slices.AppendSeq([]*wire.MsgBlock{chaingen.Genesis()}, chaingen.Generate(shape))
}

// Model works out the right answers.
func Model(t testing.TB, blocks []*wire.MsgBlock, mempool ...*wire.MsgTx) *model.Model {
	t.Helper()
	m, err := model.New(blocks, mempool)
	Check(t, err)
	return m
}

// Bitcoind starts a real node and gives it blocks, which start with genesis if there are any.
func Bitcoind(t testing.TB, o rig.NodeOptions, blocks []*wire.MsgBlock) *rig.Node {
	t.Helper()
	program, err := rig.FindBitcoind()
	Need(t, "bitcoind", err)
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	// Generated blocks date from 2020, and a node with an old tip does not relay or announce.
	o.Args = append(o.Args, "-maxtipage=2000000000")
	node, err := rig.StartBitcoind(Context(t), program, o)
	Check(t, err)
	t.Cleanup(func() { node.Kill() })
	Submit(t, &node.RPC, blocks[min(1, len(blocks)):]...)
	return node
}

// Btcd starts a real btcd and gives it blocks, which start with genesis if there are any.
func Btcd(t testing.TB, blocks []*wire.MsgBlock) *rig.Node {
	t.Helper()
	node, err := rig.StartBtcd(t.Context(), rig.NodeOptions{Dir: t.TempDir()}) // the first build may outlast Patience
	Check(t, err)
	t.Cleanup(func() { node.Kill() })
	Submit(t, &node.RPC, blocks[min(1, len(blocks)):]...)
	return node
}

// Submit hands a node blocks.
func Submit(t testing.TB, node *rig.RPC, blocks ...*wire.MsgBlock) {
	t.Helper()
	for _, block := range blocks {
		Check(t, node.Submit(t.Context(), block))
	}
}

// Simnode serves blocks from a stand-in node.
func Simnode(t testing.TB, network *chain.Network, blocks []*wire.MsgBlock) *simnode.Node {
	t.Helper()
	node, err := simnode.Start(t.TempDir(), network, blocks)
	Check(t, err)
	t.Cleanup(node.Close)
	return node
}

// Dial connects a client for the length of the test.
func Dial(t testing.TB, addr string) *rig.Client {
	t.Helper()
	c, err := rig.Dial(addr)
	Check(t, err)
	t.Cleanup(c.Close)
	return c
}

// ModuleFile finds a file in one of the modules that electrod depends on.
func ModuleFile(t testing.TB, module, path string) string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	Check(t, err)
	return filepath.Join(strings.TrimSpace(string(dir)), path)
}

// EarlyMainnet reads blocks 0 to 14131 from btcd's test data, and also returns the file's path.
func EarlyMainnet(t testing.TB) (blocks []*wire.MsgBlock, path string) {
	t.Helper()
	path = ModuleFile(t, "github.com/btcsuite/btcd", "blockchain/testdata/blk_0_to_14131.dat")
	data, err := os.ReadFile(path)
	Check(t, err)
	for binary.LittleEndian.Uint32(data) == uint32(wire.MainNet) {
		end := 8 + binary.LittleEndian.Uint32(data[4:])
		block := new(wire.MsgBlock)
		Check(t, block.Deserialize(bytes.NewReader(data[8:end])))
		blocks = append(blocks, block)
		data = data[end:]
	}
	return blocks, path
}

// LiveHeap is the bytes that survive a collection.
func LiveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// Log is a log that a test can read while it is written.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Says makes a check that the log holds text.
func (l *Log) Says(text string) func() error {
	return func() error {
		if !strings.Contains(l.String(), text) {
			return fmt.Errorf("the log does not say %q:\n%s", text, l)
		}
		return nil
	}
}

// Climb follows a merkle branch to its root.
func Climb(t testing.TB, hash chainhash.Hash, pos int, branch []string) chainhash.Hash {
	t.Helper()
	for _, text := range branch {
		sibling, err := chainhash.NewHashFromStr(text)
		Check(t, err)
		pair := slices.Concat(hash[:], sibling[:])
		if pos%2 == 1 {
			pair = slices.Concat(sibling[:], hash[:])
		}
		hash = chainhash.DoubleHashH(pair)
		pos /= 2
	}
	return hash
}

// HidingForks passes a Bitcoin Knots off as a node of Bitcoin's chain, which it is for the blocks that tests have.
func HidingForks(t testing.TB, node *rig.Node) *rig.RPC {
	proxy := rig.StartProxy(&node.RPC)
	t.Cleanup(proxy.Close)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, "getdeploymentinfo") {
			_, _ = io.WriteString(w, `{"result":{"deployments":{}}}`)
			return
		}
		node.ServeHTTP(w, r)
	})
	return &proxy.RPC
}
