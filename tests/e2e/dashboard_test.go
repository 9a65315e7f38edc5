package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/status"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

var chromiumFlags = []string{
	"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
	"--disable-component-update", "--disable-sync", "--hide-scrollbars", "--virtual-time-budget=1500",
}

// browse renders the dashboard in Chromium, and checks that it holds the texts. With
// $SCREENSHOTS set to a directory, it also saves a wide and a dark, narrow picture there.
func (s server) browse(state, fragment string, texts ...string) string {
	s.t.Helper()
	chromium, err := rig.FindChromium()
	rigtest.Need(s.t, "Chromium", err)
	run := func(args ...string) string {
		args = append(args, chromiumFlags...)
		args = append(args, "--user-data-dir="+s.t.TempDir(), "http://"+s.HTTP+"/"+fragment)
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		return string(output(s.t, exec.CommandContext(rigtest.Context(s.t), chromium, args...)))
	}
	page := run("--dump-dom")
	for _, text := range texts {
		if !strings.Contains(page, text) {
			s.t.Errorf("when %s, the page lacks %q:\n%s", state, text, page)
		}
	}
	dir := os.Getenv("SCREENSHOTS")
	if dir != "" {
		run("--window-size=1100,1300", "--screenshot="+filepath.Join(dir, state+".png"))
		const dark = "--blink-settings=preferredColorScheme=0"
		run("--window-size=500,1500", dark, "--screenshot="+filepath.Join(dir, state+"-phone.png"))
	}
	return page
}

func TestDashboardWhileSyncingReadyAndWithTheNodeDown(t *testing.T) {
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
	const badge = `class="badge warn" role="status">Syncing`
	s.browse("syncing", "", badge, `<li class="now">collecting</li>`, "Block 109 of 207")

	rigtest.Submit(t, &node.RPC, blocks[130:]...)
	check(t, s.AwaitReady(rigtest.Context(t)))
	s.awaitLog("following the node's ZMQ")
	for i, fee := range []chain.Amount{150, 160, 170, 300, 310, 600, 1200, 1300, 2500, 6000} {
		check(t, node.Send(t.Context(), pay(coinbaseCoin(t, blocks, 20+i), 5000+chaingen.Owner(i/2), fee)))
	}
	s.reach(truth(t, &node.RPC, blocks))
	check(t, s.dial().Call(nil, "server.version", "Sparrow", "1.4"))
	serverFacts := []string{
		"Ready</span>", "At block 207", s.TLS + ":s", "10 transactions, 990 vB", "the file system</dd>",
		"Sparrow</dd>", `src="connect.png"`,
	}
	addressFacts := []string{"99.99999690 BTC", "Coins: 2"}
	page := s.browse("ready", "#"+addressOf(t, &node.RPC, 5000), append(serverFacts, addressFacts...)...)
	if regexp.MustCompile(`(src|href)="(https?:)?//`).MatchString(page) {
		t.Error("the page loads something from outside")
	}

	check(t, s.dial().Call(nil, "server.version", "<img src=x>", "1.4"))
	node.Stop()
	s.awaitLog("cannot be reached")
	reason := node.URL() + " cannot be reached"
	s.browse("down", "#nonsense", "Node down</span>", reason, "&lt;img src=x&gt;", "not a regtest address")
}

// A real server passes through these states too quickly, so its page is given their /status.
func TestTheDashboardShowsEveryFaultAndAnUpgrade(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	s := serve(t, &rigtest.Simnode(t, chain.Regtest, smallChain()[:2]).RPC)
	shown := s.status()
	shown.Ready = false
	shown.Problem = "a first fault"
	shown.Faults = []string{"a first fault", "a second fault"}
	shown.Warnings = []string{"a warning"}
	shown.Sync = status.Sync{Phase: progress.Migrating, Height: 1, Target: 1, Percent: 25, Unit: "tx"}
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.HTTP}))
	routes.HandleFunc("/status", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(shown) })
	front := httptest.NewServer(routes)
	defer front.Close()

	fronted := server{&rig.Electrod{HTTP: front.Listener.Addr().String()}, t}
	page := fronted.browse("faulty", "", `<p class="alert bad">a second fault`, `<p class="alert warn">a warning`,
		`<li class="now">upgrading the index</li>`, "25.0% of this phase")
	if strings.Count(page, "a first fault") != 1 || strings.Contains(page, "Waiting for the node") {
		t.Error(page)
	}
}

func TestHTTPRefusesOtherSitesAndStrangers(t *testing.T) {
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	flags := []string{"--http.password", "p#ss w@rd", "--http.allowed-hosts", "Node.local", "--limits.max-line", "1KiB"}
	s := serve(t, &node.RPC, flags...)
	const post = "/api/tx"
	proxied := func(host, origin, site string) []string {
		return []string{"Host", host, "Origin", origin, "Sec-Fetch-Site", site}
	}
	for _, c := range []struct {
		path, body string
		header     []string
		want       string
	}{
		{"/status", "", nil, `200 {"version"`},
		{"/connect.png", "", nil, "200 \x89PNG"},
		{"/metrics", "", nil, "electrod_filter_wasted_reads_total 0"},
		{"/status", "", []string{"Host", "node.LOCAL:80", "Origin", "http://node.local:80"}, "200"},
		{"/", "", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}, "200 <!doctype"},
		{"/healthz", "", []string{"Authorization", ""}, "200 ok"},
		{"/readyz", "", []string{"Authorization", ""}, "200 ready"},
		{"/status", "", []string{"Authorization", ""}, "401"},
		{"/api/blocks/tip/height", "", []string{"Authorization", "Basic eDp4"}, "401"},
		{"/status", "", []string{"Host", "rebound.example"}, "403 electrod does not know itself by this name"},
		{"/api/blocks/tip/height", "", []string{"Sec-Fetch-Site", "cross-site"}, "403"},
		{post, "00", []string{"Origin", "https://other.example"}, "403"},
		{post, "00", []string{"Origin", "null"}, "403"},
		{post, "00", proxied("127.0.0.1:1", "https://node.local", "same-origin"), "400"},
		{post, "00", proxied("node.local", "https://node.local:8443", "same-origin"), "400"},
		{post, "00", proxied("node.local", "https://node.local:8443", "same-site"), "403"},
		{post, "00", proxied("127.0.0.1:1", "https://rebound.example", "same-origin"), "403"},
		{post, "00", proxied("127.0.0.1:1", "http://node.local", ""), "pass Host on unchanged"},
		{post, "00", nil, "400 the body must be a transaction"},
		{post, strings.Repeat("00", 1000), nil, "413"},
		{"/status", "x", nil, "405"},
	} {
		method := http.MethodGet
		if c.body != "" {
			method = http.MethodPost
		}
		req, err := http.NewRequest(method, "http://"+s.HTTP+c.path, strings.NewReader(c.body))
		check(t, err)
		req.SetBasicAuth("anyone", "p#ss w@rd")
		for i := 0; i < len(c.header); i += 2 {
			req.Header.Set(c.header[i], c.header[i+1])
		}
		req.Host = req.Header.Get("Host")
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		body, err := io.ReadAll(resp.Body)
		check(t, errors.Join(err, resp.Body.Close()))
		got := fmt.Sprint(resp.StatusCode, " ", string(body))
		wantsStatus := c.want[0] < 'a'
		if !strings.Contains(got, c.want) || (wantsStatus && !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s %v: got %.200q, want %q", c.path, c.header, got, c.want)
		}
	}
}

// The manual and the sample alerts may name only metrics that exist, and the manual must name them all.
func TestDocumentedMetricsExist(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	_, served := serve(t, &rigtest.Bitcoind(t, rig.NodeOptions{}, nil).RPC).get("/metrics")
	manual, err := os.ReadFile("../../docs/monitoring.md")
	check(t, err)
	alerts, err := os.ReadFile("../../deploy/alerts.yaml")
	check(t, err)
	metricName := regexp.MustCompile(`\b(electrod|process)_\w+|go_goroutines`)
	names := metricName.FindAllString(string(manual)+string(alerts)+served, -1)
	for _, name := range names {
		if !strings.Contains(served, "\n"+name) || (name[0] == 'e' && !strings.Contains(string(manual), name)) {
			t.Errorf("%s is not both served and documented", name)
		}
	}
}
