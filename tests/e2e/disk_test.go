package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestAFullDiskPausesEveryPhase(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	t.Parallel()
	volume := rigtest.NewVolume(t, 128*size.MiB)
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true, ZMQ: true}, blocks)
	proxy := startProxy(t, node)
	s := newServer(t, &proxy.RPC, "--data-dir", filepath.Join(volume.Dir, "data"))
	pauses := 0
	paused := func() {
		t.Helper()
		pauses++
		s.await(func() error {
			n := strings.Count(s.Log(), "will resume once there is room")
			if n != pauses {
				return fmt.Errorf("%d pauses were logged, want %d", n, pauses)
			}
			return nil
		})
		status, reason := s.get("/readyz")
		namesTheCause := strings.Contains(reason, "disk is full") || strings.Contains(reason, "no space left")
		if status != http.StatusServiceUnavailable || !namesTheCause {
			t.Errorf("/readyz: %d %s", status, reason)
		}
	}

	free := volume.Fill(0)
	check(t, s.Start("serve"))
	paused()

	// Room to make the index, and then none in the middle of collecting.
	var fill sync.Once
	filled := make(chan func(), 1)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, blocks[50].BlockHash().String()) {
			fill.Do(func() { filled <- volume.Fill(0) })
		}
		node.ServeHTTP(w, r)
	})
	free()
	free = <-filled
	paused()
	free()
	check(t, s.AwaitReady(rigtest.Context(t)))

	l := s.subscribe(scriptOf(5000))
	before := rigtest.Model(t, blocks)
	free = volume.Fill(0)
	blocks = mine(t, &node.RPC, blocks, pay(coinbaseCoin(t, blocks, 20), 5000, 1000))
	paused()
	check(t, s.dial().Compare(before))
	free()
	after := rigtest.Model(t, blocks)
	l.expect(tipNotice(after), statusNotice(after, scriptOf(5000)))
	s.stop()
	s.verifies()
}

// Table files are damaged in turn. electrod may refuse to start, fail requests
// or, if it never reads the spot, be right. It may not be wrong, and verify must name the file.
func TestDamageIsAnErrorThatNamesTheFile(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	t.Parallel()
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 1500, TxsPerBlock: 100})
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks)
	m := rigtest.Model(t, blocks)
	original := newServer(t, &node.RPC, "--index.undo-blocks", "2")
	for range 2 { // the second start turns the log into tables
		_, err := original.command("index")
		check(t, err)
	}
	tables, _ := filepath.Glob(filepath.Join(original.DataDir, "index", "*.sst"))
	outcomes := map[string]int{}
	const samples = 8
	stride := max(1, len(tables)/samples)
	for i := range tables {
		if i%stride != 0 && outcomes["failed a request"] > 0 { // which file holds what varies from run to run
			continue
		}
		name := filepath.Base(tables[i])
		s := newServer(t, &node.RPC)
		check(t, os.CopyFS(s.DataDir, os.DirFS(original.DataDir)))
		content, err := os.ReadFile(tables[i])
		check(t, err)
		content[10] ^= 0x40 // in the first data block
		check(t, os.WriteFile(filepath.Join(s.DataDir, "index", name), content, 0o600))

		out, err := s.command("verify")
		if err == nil || !strings.Contains(out, name) || !strings.Contains(out, "the index is damaged") {
			t.Errorf("verify with %s damaged: %v\n%s", name, err, out)
		}
		check(t, s.Start("serve"))
		outcome := "refused to start"
		if s.AwaitReady(rigtest.Context(t)) == nil {
			outcome = "never read it"
			c := s.dial()
			for _, script := range m.Scripts() {
				_, answers, err := c.Survey([]string{script})
				if _, refused := errors.AsType[*jsonrpc2.Error](err); refused {
					outcome = "failed a request"
					continue
				}
				err = errors.Join(err, rig.Differs(m, []string{script}, answers))
				if err != nil {
					t.Fatalf("with %s damaged: %v", name, err)
				}
			}
		}
		if outcome == "failed a request" {
			check(t, lacks("the faults", fmt.Sprint(s.status().Faults), []string{name, "check the disk"}))
			code, _ := s.get("/readyz")
			if code != http.StatusServiceUnavailable {
				t.Errorf("with %s damaged, /readyz gives %d", name, code)
			}
		}
		s.Stop()
		if outcome != "never read it" && !strings.Contains(s.Log(), name) {
			t.Errorf("%s, and the log does not name %s", outcome, name)
		}
		outcomes[outcome]++
	}
	t.Log(outcomes)
	if outcomes["failed a request"] == 0 {
		t.Error("no request met the damage")
	}
}

func TestVerifyComparesCoinsAtTheNodesBlock(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	proxy := startProxy(t, node)
	s := newServer(t, &proxy.RPC)
	expect := func(ok bool, want string) {
		t.Helper()
		out, err := s.command("verify")
		if (err == nil) != ok || !strings.Contains(out, want) {
			t.Errorf("want %q; got %v:\n%s", want, err, out)
		}
	}
	expect(false, "there is no index")
	_, err := s.command("index")
	check(t, err)
	var stats map[string]any
	check(t, node.Call(t.Context(), &stats, "gettxoutsetinfo"))

	blocks = branch(blocks, 3, 10_000, coinbaseCoin(t, blocks, 23))
	rigtest.Submit(t, &node.RPC, blocks[len(blocks)-3:]...)
	coins := len(rigtest.Model(t, blocks).Coins)
	expect(true, fmt.Sprintf("at block 210 the index and the node both have %d coins", coins))

	_, err = s.command("index")
	check(t, err)
	for _, extra := range []float64{0, 1e-8} { // as if the node had counted three blocks ago
		proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
			if !strings.Contains(text, "gettxoutsetinfo") {
				node.ServeHTTP(w, r)
				return
			}
			const reply = `{"result":{"height":207,"bestblock":%q,"txouts":%v,"total_amount":%.8f}}`
			total := stats["total_amount"].(float64) + extra
			_, _ = fmt.Fprintf(w, reply, stats["bestblock"], stats["txouts"], total)
		})
		expect(extra == 0, "at block 207")
	}
}

func TestVerifyReadsACheckpointWhileASnapshotHoldsAnother(t *testing.T) {
	t.Parallel()
	s := serve(t, &rigtest.Bitcoind(t, rig.NodeOptions{}, smallChain()).RPC)
	awaitCheckpoints := func(want int) {
		t.Helper()
		s.await(func() error {
			held, _ := filepath.Glob(filepath.Join(s.DataDir, "staging", "checkpoint*"))
			if len(held) != want {
				return fmt.Errorf("the server holds %v, want %d", held, want)
			}
			return nil
		})
	}
	slowSnapshot, err := net.Dial("unix", filepath.Join(s.DataDir, "admin.sock"))
	check(t, err)
	_, err = io.WriteString(slowSnapshot, `{"jsonrpc":"2.0","id":1,"method":"checkpoint"}`)
	check(t, err)
	awaitCheckpoints(1)
	s.says(true, "verify", "reading a checkpoint", "ok: the index agrees with itself", "match the index")
	awaitCheckpoints(1)
	check(t, slowSnapshot.Close())
	awaitCheckpoints(0)
}

// However long the node keeps it waiting, in whichever phase, SIGTERM must end electrod.
// The node's timeout is an hour.
func TestSIGTERMEndsEveryWait(t *testing.T) {
	skipIfShort(t, slow)
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	check(t, node.Send(t.Context(), pay(coinbaseCoin(t, blocks, 20), 5000, 1000)))
	for phase, hangOn := range map[string]string{
		"connecting":          "getblockchaininfo",
		"collecting":          `"getblock","params":["` + blocks[50].BlockHash().String(),
		"catching up":         `"getblock","params":["` + blocks[150].BlockHash().String(),
		"loading the mempool": "getrawtransaction",
		"serving":             "estimatesmartfee",
	} {
		t.Run(phase, func(t *testing.T) {
			proxy := startProxy(t, node)
			hanging := make(chan struct{}, 100)
			proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
				if strings.Contains(text, hangOn) {
					hanging <- struct{}{}
					<-r.Context().Done()
				}
				node.ServeHTTP(w, r)
			})
			s := newServer(t, &proxy.RPC, "--node.timeout", "1h")
			check(t, s.Start("serve"))
			if phase == "serving" {
				check(t, s.AwaitReady(rigtest.Context(t)))
				go func(c *rig.Client) { _ = c.Call(nil, "blockchain.estimatefee", 2) }(s.dial())
			}
			<-hanging
			s.stop()
		})
	}
}
