package node

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestCredentials(t *testing.T) {
	t.Parallel()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	cookie, err := os.ReadFile(bitcoind.CookieFile)
	check(t, err)
	user, password, _ := strings.Cut(string(cookie), ":")
	const secret = "hunter2"
	missing := filepath.Join(t.TempDir(), "missing")
	foreign := filepath.Join(t.TempDir(), "foreign")
	check(t, os.WriteFile(foreign, []byte("__cookie__:"+secret), 0o600))
	copied := filepath.Join(t.TempDir(), "copied")
	check(t, os.WriteFile(copied, append(cookie, " \r\n"...), 0o600))

	for _, c := range []struct {
		name      string
		options   Options
		complaint string // empty if the node takes them
	}{
		{"the first cookie that exists", Options{CookieFiles: []string{missing, bitcoind.CookieFile, foreign}}, ""},
		{"a cookie with a line end", Options{CookieFiles: []string{copied}}, ""},
		{"a user beats a cookie", Options{User: user, Password: password, CookieFiles: []string{foreign}}, ""},
		{"a wrong password", Options{User: user, Password: secret}, "check node.user and node.password"},
		{"another node's cookie", Options{CookieFiles: []string{foreign}}, foreign + " is not this node's cookie"},
		{"no cookie", Options{CookieFiles: []string{missing}}, missing + ": no such file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.options.URL = bitcoind.URL()
			_, err := newClient(t, c.options).BestHash(t.Context())
			if c.complaint == "" {
				check(t, err)
				return
			}
			wantFault(t, err, Unauthorized, c.complaint)
			if strings.Contains(err.Error(), secret) {
				t.Errorf("the error holds the password: %v", err)
			}
		})
	}
}

func TestTheCookieOfARestartedNodeIsReadAtOnce(t *testing.T) {
	t.Parallel()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	c := clientOf(t, &bitcoind.RPC)
	_, err := c.BestHash(t.Context())
	check(t, err)

	bitcoind.Stop()
	_, err = c.BestHash(t.Context())
	wantFault(t, err, Unreachable, "server=1")

	check(t, bitcoind.Start(rigtest.Context(t)))
	_, err = c.BestHash(t.Context())
	check(t, err)
}

func TestHTTPStatusesBecomeFaults(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		fault  Fault
		text   string
	}{
		{http.StatusForbidden, "", Unauthorized, "rpcallowip"},
		{http.StatusServiceUnavailable, "Work queue depth exceeded", Busy, "rpcworkqueue"},
		{http.StatusServiceUnavailable, "Service temporarily unavailable: Loading", WarmingUp, "is starting"},
		{http.StatusBadGateway, "<html>", BadReply, "HTTP 502"},
	} {
		url := startFake(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) })
		_, err := newClient(t, Options{URL: url}).BestHash(t.Context())
		wantFault(t, err, c.fault, c.text)
	}
}

func TestASilentNodeIsGivenUpOn(t *testing.T) {
	c := newClient(t, Options{URL: hanging(t, func() {}), Timeout: 20 * time.Millisecond})
	_, err := c.BestHash(t.Context())
	wantFault(t, err, Silent, "sent nothing for 20ms")
	_, err = c.Software(t.Context())
	wantFault(t, err, Silent, "sent nothing for 20ms")
	err = c.Notifier().CheckWebSocket(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no reply in time") {
		t.Errorf("the WebSocket gave %v", err)
	}
}
