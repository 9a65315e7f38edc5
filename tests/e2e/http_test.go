package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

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
		{post, "00", append(proxied("127.0.0.1:1", "http://node.local", ""), "X-Forwarded-Host", "node.local"), "400"},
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
