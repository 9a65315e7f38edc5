package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/gobwas/ws"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/sender"
)

// Addresses of loopback, for a server that does not trust it all.
const (
	ownersIP     = "127.0.0.1"
	strangersIP  = "127.0.0.2"
	neighboursIP = "127.0.0.3"
	proxysIP     = "127.0.0.4"
)

func emptyNode(t *testing.T) *rig.RPC {
	return &rigtest.Simnode(t, chain.Regtest, smallChain()[:1]).RPC
}

// trustByName says which clients are trusted, by the names that they gave in server.version.
func (s server) trustByName() map[string]bool {
	trust := map[string]bool{}
	for _, client := range s.clients() {
		trust[client.Wallet] = client.Trusted
	}
	return trust
}

// getFrom asks from another of loopback's addresses, and gives the code and the body. header has names and values.
func (s server) getFrom(ip, path string, header ...string) string {
	s.t.Helper()
	return s.requestFrom(ip, http.MethodGet, path, "", header...)
}

func (s server) requestFrom(ip, method, path, upload string, header ...string) string {
	s.t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
	req, err := http.NewRequest(method, "http://"+s.HTTP+path, strings.NewReader(upload))
	check(s.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := client.Do(req)
	check(s.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func features(t *testing.T, c *rig.Client) string {
	t.Helper()
	var got json.RawMessage
	check(t, c.Call(&got, "server.features"))
	return string(got)
}

func TestClientsAddressesAreShownOnlyToTheOperator(t *testing.T) {
	t.Parallel()
	const walletsIP = "127.0.9.9"
	s := serve(t, emptyNode(t), "--limits.trusted=127.0.0.1,127.0.0.3,127.0.0.4", "--limits.proxies", proxysIP)
	check(t, s.dialFrom(walletsIP).Call(nil, "server.version", "test", "1.4"))
	for _, c := range []struct {
		ip, forwardedFor, code string
		seesAddresses          bool
	}{
		{"127.0.0.1", "", "200", true},
		{strangersIP, "", "403", false},
		{strangersIP, "127.0.0.1", "403", false},
		{"127.0.0.1", "203.0.113.5", "403", false}, // through a proxy that is not listed
		{proxysIP, "", "403", false},
		{proxysIP, "127.0.0.1, 203.0.113.5", "403", false},
		{proxysIP, neighboursIP, "200", false},
	} {
		got := s.getFrom(c.ip, "/status", "X-Forwarded-For", c.forwardedFor)
		if !strings.HasPrefix(got, c.code) || strings.Contains(got, walletsIP) != c.seesAddresses {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAWebSocketPortTakesOnlyThePagesThatAreListed(t *testing.T) {
	t.Parallel()
	port := rig.FreeAddr()
	serve(t, emptyNode(t), "--listen.ws", port, "--http.allowed-origins", "https://wallet.example")
	for origin, taken := range map[string]bool{
		"": true, "https://wallet.example": true, "http://" + port: true,
		"https://other.example": false, "null": false, "http://127.0.0.1:1": false,
	} {
		var dialer ws.Dialer
		if origin != "" {
			dialer.Header = ws.HandshakeHeaderHTTP{"Origin": {origin}}
		}
		conn, _, _, err := dialer.Dial(t.Context(), "ws://"+port)
		if err == nil {
			conn.Close()
		}
		if (err == nil) != taken || (!taken && !strings.Contains(err.Error(), "403")) {
			t.Errorf("from %q: %v", origin, err)
		}
	}
}

func TestAnOnionIsNamedOnlyToItsVisitors(t *testing.T) {
	t.Parallel()
	s := newServer(t, emptyNode(t), "--listen.public", "clear.example:50002:s,hidden.onion:50001:t")
	forTor := rig.FreeAddr()
	s.Args = append(s.Args, "--limits.trusted=127.0.0.1", "--listen.tcp", s.TCP+",untrusted:"+forTor)
	s.serve()
	got := features(t, s.dialFrom(strangersIP))
	if !strings.Contains(got, "clear.example") || strings.Contains(got, "hidden.onion") {
		t.Errorf("a stranger on the clear net is told %s", got)
	}
	check(t, lacks("the features through Tor", features(t, rigtest.Dial(t, forTor)), []string{"hidden.onion"}))
}

func TestAnOnionWithNoPortOfItsOwnMakesThePlainPortUntrusted(t *testing.T) {
	t.Parallel()
	s := serve(t, emptyNode(t), "--listen.public", "hidden.onion:50001:t")
	check(t, s.dial().Call(nil, "server.version", "Tor", "1.4"))
	if trusted, listed := s.trustByName()["Tor"]; trusted || !listed {
		t.Errorf("trusted %v, listed %v", trusted, listed)
	}
	s.expectLogged("give Tor a listener of its own", 1)
}

func TestAScanIsOfferedOnlyWhereItWouldBeTaken(t *testing.T) {
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, smallChain()[:2])
	s := newServer(t, &node.RPC, silentOn, "--limits.trusted=127.0.0.1,192.168.1.5", "--limits.proxies", proxysIP)
	forTor := rig.FreeAddr()
	s.Args = append(s.Args, "--listen.tcp", s.TCP+",untrusted:"+forTor)
	s.serve()
	s.scan(sender.NewReceiver("us"), 0).expect()
	inPlainText := s.dialFrom(proxysIP)
	check(t, inPlainText.Send([]byte("PROXY TCP4 192.168.1.5 192.168.1.1 40000 50001\r")))
	for _, c := range []*rig.Client{s.dialFrom(strangersIP), rigtest.Dial(t, forTor), inPlainText} {
		offered := features(t, c)
		err := c.Call(nil, subscribeSilent, sender.NewReceiver("us").Params()...)
		if strings.Contains(offered, "silent_payments") || err == nil {
			t.Errorf("the offer is %s, and a scan gives %v", offered, err)
		}
	}
}

func TestAReloadWithoutTheFileChangesNothing(t *testing.T) {
	t.Parallel()
	file, write := settingsFile(t)
	write("[http]\npassword = \"secret\"\n")
	s := serve(t, emptyNode(t), "--config", file)
	write("")
	check(t, syscall.Kill(s.PID(), syscall.SIGHUP))
	s.awaitLog("has no settings any more")
	check(t, os.Remove(file))
	check(t, syscall.Kill(s.PID(), syscall.SIGHUP))
	s.awaitLog("put the file back")
	if code, _ := s.get("/status"); code != http.StatusUnauthorized {
		t.Errorf("/status answers %d", code)
	}
}
