package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/status"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

type page struct {
	*rig.Browser
	t *testing.T
}

func openPage(t *testing.T, address string) page {
	t.Helper()
	chromium, err := rig.FindChromium()
	rigtest.Need(t, "Chromium", err)
	browser, err := rig.StartBrowser(chromium, t.TempDir())
	check(t, err)
	t.Cleanup(browser.Close)
	p := page{browser, t}
	p.resize(1100)
	p.visit(address)
	return p
}

func (p page) do(method string, params map[string]any) {
	p.t.Helper()
	check(p.t, p.Call(nil, method, params))
}

func (p page) visit(address string) {
	p.do("Page.navigate", map[string]any{"url": "http://" + address})
}

func (p page) resize(width int) {
	p.do("Emulation.setDeviceMetricsOverride",
		map[string]any{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
}

func (p page) run(script string) string {
	p.t.Helper()
	value, err := p.Eval(script)
	check(p.t, err)
	return value
}

// await waits until an expression's value holds all of the texts.
func (p page) await(expression string, texts ...string) {
	p.t.Helper()
	rigtest.Eventually(p.t, func() error {
		value, err := p.Eval(expression)
		if err != nil {
			return err
		}
		return lacks(expression, value, texts)
	})
}

func (p page) shows(texts ...string) {
	p.t.Helper()
	p.await("document.body.innerText", texts...)
}

// search uses the keyboard.
func (p page) search(text string) {
	p.run("subject.focus(); subject.select()")
	p.do("Input.insertText", map[string]any{"text": text})
	p.do("Input.dispatchKeyEvent", map[string]any{"type": "keyDown", "key": "Enter", "text": "\r"})
}

// photograph fails if a phone would scroll sideways. With $SCREENSHOTS set to a directory, it saves two pictures there.
func (p page) photograph(name string) {
	for _, width := range []int{390, 1100} {
		p.resize(width)
		if p.run("document.documentElement.scrollWidth > innerWidth") != "false" {
			p.t.Errorf("%s is wider than %d pixels", name, width)
		}
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			var picture struct{ Data []byte }
			check(p.t, p.Call(&picture, "Page.captureScreenshot", map[string]any{"captureBeyondViewport": true}))
			check(p.t, os.WriteFile(filepath.Join(dir, fmt.Sprint(name, "-", width, ".png")), picture.Data, 0o600))
		}
	}
}

// front passes requests on to a server, but for those that a test takes.
type front struct {
	address string
	take    atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newFront(s server) *front {
	f := new(front)
	f.set(func(http.ResponseWriter, *http.Request) bool { return false })
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.HTTP})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !(*f.take.Load())(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(listener.Close)
	f.address = listener.Listener.Addr().String()
	return f
}

func (f *front) set(take func(http.ResponseWriter, *http.Request) bool) { f.take.Store(&take) }

func TestDashboardWhileSyncingReadySilentAndWithTheNodeDown(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true, REST: true}, blocks[:130])
	for _, block := range blocks[130:] {
		check(t, node.Call(t.Context(), nil, "submitheader", hexOfWire(&block.Header)))
	}
	s := newServer(t, &node.RPC, "--index.undo-blocks", "20")
	check(t, s.Start("serve"))
	s.awaitLog("the node is still syncing")
	p := openPage(t, s.HTTP)
	p.shows("Syncing", "Block 109 of 207", "The node is still syncing, at block 129 of 207")

	rigtest.Submit(t, &node.RPC, blocks[130:]...)
	check(t, s.AwaitReady(rigtest.Context(t)))
	s.awaitLog("following the node's ZMQ")
	for i, fee := range []chain.Amount{150, 160, 170, 300, 310, 600, 1200, 1300, 2500, 6000} {
		check(t, node.Send(t.Context(), pay(coinbaseCoin(t, blocks, 20+i), 5000+chaingen.Owner(i/2), fee)))
	}
	check(t, s.dial().Call(nil, "server.version", "Sparrow", "1.4"))
	p.shows("Ready", "At block 207", s.TLS+":s", s.TCP+":t", "10 transactions, 990 vB", "the file system", "1 connected")
	p.photograph("ready")

	p.run(`document.querySelector("[data-qr$=':t']").click()`)
	p.await("qr.naturalWidth > 0 && decodeURIComponent(qr.src)", s.TCP+":t")
	p.run(`document.querySelector("#certificate .copy").click()`)
	check(t, s.dial().Call(nil, "server.version", "<img src=x>", "1.4"))
	s.dial()
	p.shows("<img src=x>", "unnamed")
	if selected := p.run("getSelection().toString()"); selected != s.status().Listen.Fingerprint {
		t.Errorf("after a poll the selection is %q", selected)
	}
	if p.run(`performance.getEntriesByType("resource").some((r) => !r.name.startsWith(location.origin))`) != "false" {
		t.Error("the page loads something from outside")
	}

	check(t, syscall.Kill(s.PID(), syscall.SIGSTOP))
	p.shows("No answer", "out of date")
	check(t, syscall.Kill(s.PID(), syscall.SIGCONT))
	node.Stop()
	p.shows("Node down", node.URL()+" cannot be reached")
}

func TestDashboardResultsNameTheirSubjectAndStayCurrent(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := &rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks).RPC
	s := serve(t, node)
	f := newFront(s)
	p := openPage(t, f.address)
	p.shows("Ready")
	slow, fresh := addressOf(t, node, 2), addressOf(t, node, 5000)

	asked, release := make(chan struct{}), make(chan struct{})
	f.set(func(_ http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if string(body) == slow {
			close(asked)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return false
	})
	p.search(slow)
	<-asked
	p.shows("Looking it up")
	p.search("BITCOIN:" + strings.ToUpper(fresh) + "?amount=1")
	p.await("result.innerText + location.hash", "Address", "0 TRANSACTIONS", "#"+fresh)
	close(release)
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	check(t, node.Send(t.Context(), payment))
	p.await("result.innerText", fresh, "Unconfirmed\n+49.99999000 BTC", "1 TRANSACTION\n")

	f.set(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			http.Error(w, "a passing failure", http.StatusServiceUnavailable)
		}
		return r.Method == http.MethodPost
	})
	blocks = mine(t, node, blocks, payment)
	p.shows("may be out of date. a passing failure")
	f.set(func(http.ResponseWriter, *http.Request) bool { return false })
	p.await(`notice.innerText === "" && result.innerText`, "Confirmed\n49.99999000 BTC", "block 208")

	p.run(`document.querySelector("#result td .id").click()`)
	p.await("result.innerText", "Transaction", payment.TxHash().String(), "1,000 sat", "1 confirmation")
	p.photograph("transaction")
	p.run(`document.querySelector("#result dd a").click()`)
	p.await("result.innerText", "Block 208", blocks[208].BlockHash().String())
	p.search(slow)
	p.shows("Page 1 of")
	p.run(`document.getElementById("Next-0").click()`)
	p.do("Page.reload", nil)
	p.await("result.innerText", slow, "Page 2 of")
	p.visit(f.address + "/#%E0nonsense")
	p.await(`result.innerText === "" && notice.innerText`, "not a regtest address")

	_, key := extendedKeys(t, 1)
	for i, address := range derived(t, node, "wpkh("+key+"/0/*)", 3) {
		blocks = mine(t, node, blocks, chaingen.Spend(coinbaseCoin(t, blocks, 30+i), []*wire.TxOut{
			outputTo(t, node, address, int64(i+1)*1e7)}...))
	}
	p.search(key)
	p.await("result.innerText", "Wallet with 4 used addresses", "Confirmed\n1.00000000 BTC", "balance over time")
	p.photograph("wallet")
	if place := p.run("location.href"); strings.Contains(place, "tpub") {
		t.Errorf("the key is in %s", place)
	}
	p.do("Page.reload", nil)
	p.shows("paste them again")
}

// A real server passes through these states too quickly, so its page is given their /status.
func TestDashboardShowsFaultsAnUpgradeAndALock(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	s := serve(t, &rigtest.Simnode(t, chain.Regtest, smallChain()[:2]).RPC)
	shown := s.status()
	shown.Ready = false
	shown.Problem = "a first fault"
	shown.Faults = []string{"a first fault", "a second fault"}
	shown.Warnings = []string{"a warning"}
	shown.Sync = status.Sync{Phase: progress.Migrating, Height: 1, Target: 1, Percent: 25, Unit: "tx"}
	f := newFront(s)
	var pictures, refusals atomic.Int32
	f.set(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/status" {
			_ = json.NewEncoder(w).Encode(shown)
		}
		return r.URL.Path == "/status" || (r.URL.Path == "/connect.png" && pictures.Add(1) == 1) // the first is empty
	})
	p := openPage(t, f.address)
	p.shows("Not ready\n\na first fault\n\na second fault\n\na warning", "upgrading the index", "25.0% of this phase")
	p.await("qr.naturalWidth > 0", "true")

	f.set(func(w http.ResponseWriter, _ *http.Request) bool {
		refusals.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	p.shows("Locked", "needs http.password")
	p.search("1")
	p.await("notice.innerText", "needs http.password")
	if refusals.Load() != 1 {
		t.Errorf("the password was asked for %d times", refusals.Load())
	}
}

func TestOnlyAListedOriginCanUseTheAPI(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	site := func() string {
		listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<p>a web wallet")
		}))
		t.Cleanup(listener.Close)
		return listener.Listener.Addr().String()
	}
	listed, unlisted := site(), site()
	s := serve(t, &rigtest.Simnode(t, chain.Regtest, smallChain()[:3]).RPC,
		"--http.allowed-origins", "HTTP://"+listed+"/", "--http.password", "secret", "--http.open-api=true")
	p := openPage(t, listed)
	fetch := func(path, options string) string {
		p.shows("a web wallet")
		const script = `fetch("http://%s%s", %s).then((reply) => reply.text(), () => "refused")`
		return p.run(fmt.Sprintf(script, s.HTTP, path, options))
	}
	const preflighted = `{method: "POST", body: "1", headers: {"Content-Type": "application/json"}}`
	got := []string{fetch("/api/blocks/tip/height", "{}"), fetch("/api/lookup", preflighted)[:15], fetch("/status", "{}")}
	p.visit(unlisted)
	p.await("location.host", unlisted)
	got = append(got, fetch("/api/blocks/tip/height", "{}"), fetch("/api/lookup", preflighted))
	if locked, _ := s.get("/status"); fmt.Sprint(got, locked) != `[2 {"kind":"block" refused refused refused] 401` {
		t.Errorf("got %q and %d", got, locked)
	}
}
