package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"electrod/internal/testkit/rigtest"
)

const servingStatus = `{
	"version": "0.1.0", "network": "signet", "ready": true, "warnings": ["the machine is swapping"],
	"sync": {"phase": "serving", "height": 120},
	"node": {"url": "http://127.0.0.1:38332", "block_source": "REST", "block_files": "off", "zmq": "working"},
	"mempool": {"count": 2, "vsize": 282},
	"clients": {"count": 3, "names": {"Sparrow": 2, "two\nlines\u001b[2J": 1}},
	"disk": {"families": {"history": 1048576, "coins": 2097152}, "free": 1073741824},
	"memory": {"used": 52428800, "limit": 1073741824},
	"listen": {"connect": "127.0.0.1:50002:s"}
}`

const syncingStatus = `{
	"problem": "collecting",
	"sync": {"phase": "collecting", "height": 5, "target": 9, "percent": 66.66, "rate": 2500.4, "unit": "tx",
		"seconds_left": 90}
}`

// serveStatus answers with body behind a password, and points the command line at itself.
func serveStatus(t *testing.T, body string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != "secret" {
			http.Error(w, "a password is needed", http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	t.Setenv("ELECTROD_LISTEN_HTTP", server.Listener.Addr().String())
	t.Setenv("ELECTROD_HTTP_PASSWORD", "secret")
}

func TestStatusPrintsATableInWhichClientsNamesStayText(t *testing.T) {
	serveStatus(t, servingStatus)
	const want = `electrod  0.1.0 on signet, ready
Sync      serving, at block 120
Node      http://127.0.0.1:38332; blocks over REST; ZMQ working
          block files off
Mempool   2 transactions, 282 vB
Clients   3
          2 × "Sparrow"
          1 × "two\nlines\x1b[2J"
Disk      3.0 MiB used, 1.0 GiB free
Memory    50 MiB of 1.0 GiB
Wallets   127.0.0.1:50002:s
Warning   the machine is swapping
`
	got := mustRun(t, "status")
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestStatusFailsButStillPrintsWhileNotReady(t *testing.T) {
	serveStatus(t, syncingStatus)
	out, err := electrod(t, "status")
	expectText(t, fmt.Sprint(err), "not ready: collecting")
	expectText(t, out, "not ready\n", "collecting: block 5 of 9, 66.7%, 2500 tx/s, 1m30s left\n")

	out, err = electrod(t, "status", "--json")
	expectText(t, fmt.Sprint(err), "not ready: collecting")
	var printed struct{ Sync struct{ Height int } }
	rigtest.Check(t, json.Unmarshal([]byte(out), &printed))
	if printed.Sync.Height != 5 {
		t.Errorf("printed %s", out)
	}
}

func TestStatusPassesOnARefusal(t *testing.T) {
	serveStatus(t, servingStatus)
	_, err := electrod(t, "status", "--http.password", "wrong")
	expectText(t, fmt.Sprint(err), "401 Unauthorized", "a password is needed")
}

func TestAListenerOnEveryAddressIsReachedOnLoopback(t *testing.T) {
	for listen, want := range map[string]string{
		":50080":         "127.0.0.1:50080",
		"0.0.0.0:50080":  "127.0.0.1:50080",
		"[::]:50080":     "127.0.0.1:50080",
		"[::1]:50080":    "[::1]:50080",
		"10.0.0.2:50080": "10.0.0.2:50080",
	} {
		if got := local(listen); got != want {
			t.Errorf("%s: got %s, want %s", listen, got, want)
		}
	}
}

func TestAPhaseThatCountsNothingYetShowsTheStoredHeight(t *testing.T) {
	serveStatus(t, `{"problem": "waiting", "sync": {"phase": "collecting", "height": 7}}`)
	out, _ := electrod(t, "status")
	expectText(t, out, "collecting, with the index at block 7\n")
}
