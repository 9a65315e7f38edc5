// Package e2e_test runs the electrod program against real nodes and wallets. With -race, the
// program is built with the race detector. With -short, only quick tests of concurrent code run.
package e2e_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

var (
	check   = rigtest.Check
	program string
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "electrod-e2e")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program = filepath.Join(dir, "electrod")
	race := fmt.Sprint("-race=", withRaceDetector)
	out, err := exec.Command("go", "build", race, "-o", program, "electrod/cmd/electrod").CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	// By default, a program with the race detector sleeps for a second before it exits.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")); err != nil {
		panic(err)
	}
	m.Run()
}

// Why a test is left out of -short.
const (
	slow          = "it is slow"
	nothingToRace = "it shows the race detector nothing new"
)

func skipIfShort(t *testing.T, reason string) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: " + reason)
	}
}

// expectNoRace fails the test if a run of the program has reported a data race.
func expectNoRace(t *testing.T, output string) {
	t.Helper()
	_, report, found := strings.Cut(output, "WARNING: DATA RACE")
	if found {
		t.Errorf("electrod has a data race:%s", report)
	}
}

// smallChain has mature coins, some history, and blocks on both sides of the undo window.
func smallChain() []*wire.MsgBlock {
	return rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 300, TxsPerBlock: 20, EmptyTail: 92})
}

type server struct {
	*rig.Electrod
	t *testing.T
}

func newServer(t *testing.T, node *rig.RPC, args ...string) server {
	s := server{rig.NewElectrod(program, t.TempDir(), node, args...), t}
	t.Cleanup(func() {
		if s.Process == nil {
			return
		}
		s.Kill()
		if t.Failed() {
			t.Logf("electrod's log:\n%s", s.Log())
		}
		expectNoRace(t, s.Log())
	})
	return s
}

func serve(t *testing.T, node *rig.RPC, args ...string) server {
	t.Helper()
	s := newServer(t, node, args...)
	s.serve()
	return s
}

func (s server) serve() {
	s.t.Helper()
	check(s.t, s.Start("serve"))
	check(s.t, s.AwaitReady(rigtest.Context(s.t)))
}

func (s server) stop() {
	s.t.Helper()
	state := s.Stop()
	if !state.Success() {
		s.t.Fatalf("electrod did not stop cleanly: %s", state)
	}
}

func (s server) dial() *rig.Client { return rigtest.Dial(s.t, s.TCP) }

func (s server) await(check func() error) {
	s.t.Helper()
	rigtest.Check(s.t, s.Await(rigtest.Context(s.t), check))
}

func (s server) logged(text string) error {
	if !strings.Contains(s.Log(), text) {
		return fmt.Errorf("the log does not say %q", text)
	}
	return nil
}

func (s server) expectLogged(text string, times int) {
	s.t.Helper()
	got := strings.Count(s.Log(), text)
	if got != times {
		s.t.Errorf("%q was logged %d times, want %d", text, got, times)
	}
}

func (s server) awaitLog(text string) {
	s.t.Helper()
	s.await(func() error { return s.logged(text) })
}

// reach waits until every answer is m's.
func (s server) reach(m *model.Model, otherScripts ...string) {
	s.t.Helper()
	s.await(func() error {
		c := s.dial() // anew, since a server that is not ready hangs up
		defer c.Close()
		return c.Compare(m, otherScripts...)
	})
}

// awaitHeight subscribes to nothing, unlike reach.
func (s server) awaitHeight(height int) {
	s.t.Helper()
	s.await(func() error {
		c := s.dial()
		defer c.Close()
		var tip rig.Tip
		if err := c.Call(&tip, "blockchain.headers.get_tip"); err != nil || tip.Height == height {
			return err
		}
		return fmt.Errorf("the index is at block %d, and not at %d", tip.Height, height)
	})
}

// truth models what the node holds now.
func truth(t *testing.T, node *rig.RPC, known []*wire.MsgBlock) *model.Model {
	t.Helper()
	blocks, err := node.Chain(t.Context(), known)
	check(t, err)
	mempool, err := node.Mempool(t.Context())
	check(t, err)
	return rigtest.Model(t, blocks, mempool...)
}

// extend mines a block on blocks, without telling any node.
func extend(blocks []*wire.MsgBlock, salt uint32, txs ...*wire.MsgTx) []*wire.MsgBlock {
	block := chaingen.Mine(&blocks[len(blocks)-1].Header, chain.Height(len(blocks)), 1, salt, txs)
	return append(blocks[:len(blocks):len(blocks)], block)
}

// mine extends blocks on a node.
func mine(t *testing.T, node *rig.RPC, blocks []*wire.MsgBlock, txs ...*wire.MsgTx) []*wire.MsgBlock {
	t.Helper()
	blocks = extend(blocks, 0, txs...)
	rigtest.Submit(t, node, blocks[len(blocks)-1])
	return blocks
}

// coinbaseCoin is the reward of a block of a generated chain.
// In smallChain those of heights 16 to 100 are unspent and mature.
func coinbaseCoin(t *testing.T, blocks []*wire.MsgBlock, height int) []chaingen.Coin {
	t.Helper()
	tx := blocks[height].Transactions[0]
	owner, ok := chaingen.OwnerOf(tx.TxOut[0].PkScript, 1000)
	if !ok {
		t.Fatal("an unknown owner")
	}
	return []chaingen.Coin{chaingen.CoinOf(tx, 0, owner)}
}

// pay spends coins to one owner.
func pay(coins []chaingen.Coin, to chaingen.Owner, fee chain.Amount) *wire.MsgTx {
	return chaingen.Spend(coins, to.Pay(coins[0].Value-fee))
}

// hexOfWire is a transaction or a header as nodes and wallets send it.
func hexOfWire(v interface{ Serialize(io.Writer) error }) string {
	return hex.EncodeToString(chaingen.Bytes(v))
}

func scriptOf(owner chaingen.Owner) string { return model.ScriptHash(owner.Script()) }

func (s server) get(path string) (status int, body string) {
	s.t.Helper()
	resp, err := http.Get("http://" + s.HTTP + path)
	check(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return resp.StatusCode, string(text)
}
