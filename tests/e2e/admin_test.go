package e2e_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"electrod/internal/status"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/server/certs"
)

// dialFrom uses another of loopback's addresses.
func (s server) dialFrom(ip string) *rig.Client {
	s.t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	conn, err := dialer.Dial("tcp", s.TCP)
	check(s.t, err)
	c := rig.NewClient(conn)
	s.t.Cleanup(c.Close)
	return c
}

func (s server) clients() (clients []status.Client) {
	s.t.Helper()
	out, err := s.command("clients", "--json")
	check(s.t, err)
	check(s.t, json.Unmarshal([]byte(out), &clients))
	return clients
}

func answers(c *rig.Client) bool { return c.Call(nil, "server.ping") == nil }

// settingsFile gives a file's name, and a function that rewrites it.
func settingsFile(t *testing.T) (string, func(format string, args ...any)) {
	file := filepath.Join(t.TempDir(), "config.toml")
	write := func(format string, args ...any) {
		check(t, os.WriteFile(file, fmt.Appendf(nil, format, args...), 0o600))
	}
	write("")
	return file, write
}

func TestAReloadAKickAndABanAffectOnlyTheirTargets(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	file, write := settingsFile(t)
	s := serve(t, &node.RPC, "--config", file)
	wallets := make([]*rig.Client, 1000)
	for i := range wallets {
		wallets[i] = s.dialFrom(fmt.Sprintf("127.0.%d.%d", 1+i/100, 1+i%100))
		check(t, wallets[i].Call(nil, "server.version", fmt.Sprintf("wallet \x1b[31m%d", i), "1.4"))
		check(t, wallets[i].Call(nil, "blockchain.scripthash.subscribe", scriptOf(7000)))
	}
	expectDropped := func(want ...int) {
		t.Helper()
		var dropped []int
		for i, wallet := range wallets {
			if !answers(wallet) {
				dropped = append(dropped, i)
			}
		}
		if !slices.Equal(dropped, want) {
			t.Fatalf("dropped %v, want %v", dropped, want)
		}
	}
	expectBanner := func(want string) {
		t.Helper()
		var banner string
		check(t, wallets[0].Call(&banner, "server.banner"))
		if banner != want {
			t.Errorf("the banner is %q, want %q", banner, want)
		}
	}

	write("banner = 'new'\nmemory = '2GiB'\nlimits.max_subscriptions = 1\nlog.level = 'debug'\nhttp.password = 'x'")
	s.says(true, "reload", "Changed: banner, http.password, limits.max_subscriptions, log.level",
		"A restart is needed to change: memory")
	expectBanner("new")
	locked, _ := s.get("/status")
	if locked != 401 || wallets[0].Call(nil, "blockchain.scripthash.subscribe", scriptOf(1)) == nil {
		t.Error("the password or the limit has not changed")
	}
	write("banner = 'newer'\nlimits.max_batch = 'many'")
	check(t, syscall.Kill(s.PID(), syscall.SIGHUP))
	s.awaitLog("nothing was reloaded")
	write("banner = 'newer'\ntls.cert_file = 'none'\ntls.key_file = 'none'")
	s.says(false, "reload", "nothing was reloaded", "must hold a certificate")
	expectBanner("new")
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	check(t, certs.EnsureSelfSigned(certFile, keyFile))
	write("banner = 'newer'\nlog.level = 'debug'\ntls.cert_file = %q\ntls.key_file = %q", certFile, keyFile)
	check(t, syscall.Kill(s.PID(), syscall.SIGHUP))
	s.awaitLog("loaded a new TLS certificate")
	s.says(true, "reload", "Changed: nothing")
	expectBanner("newer")
	expectDropped()

	clients := s.clients()
	fifth := clients[slices.IndexFunc(clients, func(c status.Client) bool { return c.Address.String() == "127.0.1.6" })]
	if len(clients) != 1000 || fifth.Subscriptions != 1 || fifth.Protocol != "1.4" || fifth.Sent == 0 || fifth.Work == 0 {
		t.Errorf("%d clients, with %+v", len(clients), fifth)
	}
	s.says(true, "clients", `"wallet \x1b[31m999"`)
	s.says(true, "clients --by-address", "127.0.10.100/32 1 1")
	s.says(false, fmt.Sprint("kick 99999 ", fifth.ID), "no client has the ID 99999")
	s.says(true, fmt.Sprint("kick ", fifth.ID), "Clients dropped: 1")
	s.says(true, "ban 127.0.2.5/30", "Banned 127.0.2.4/30", "Clients dropped: 4")
	expectDropped(5, 103, 104, 105, 106)
	check(t, node.Send(t.Context(), pay(coinbaseCoin(t, blocks, 20), 7000, 1000)))
	s.await(func() error {
		return lacks("the last wallet's notifications", fmt.Sprint(len(wallets[999].Heard())), []string{"1"})
	})
	if !answers(s.dialFrom("127.0.1.6")) || answers(s.dialFrom("127.0.2.7")) {
		t.Error("a kick has lasted, or a ban has not")
	}
	s.awaitLog("a client has connected")

	s.stop()
	s.serve()
	s.says(true, "ban 127.0.3.1 --for 1ms")
	time.Sleep(time.Millisecond)
	if answers(s.dialFrom("127.0.2.7")) || !answers(s.dialFrom("127.0.3.1")) {
		t.Error("a ban has not outlived the restart, or has outlived its time")
	}
	s.says(true, "bans", "Until 127.0.2.4/30 unban")
	s.says(false, "unban 127.0.2.7", "no ban of its own")
	s.says(true, "unban 127.0.2.4/30", "Lifted")
	if !answers(s.dialFrom("127.0.2.7")) {
		t.Error("the ban was not lifted")
	}
	s.says(true, "ban 127.0.0.1", "every client of Tor")
	s.says(false, "peers", "discovery is off")
}

func TestAReloadChangesNodesOnlyForOneThatWillDo(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	first := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	second := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks[:200])
	file, write := settingsFile(t)
	const access = "%s\nurl = %q\ncookie_file = %q\n"
	write(access, "[node]", first.URL(), first.CookieFile)
	s := newServer(t, &first.RPC)
	s.Args = []string{"--network", "regtest", "--data-dir", s.DataDir, "--config", file}
	s.serve()
	wallet := s.dial()

	write(access, "[node]", second.URL(), second.CookieFile)
	s.says(false, "reload", "nothing was reloaded", "is behind")
	rigtest.Submit(t, &second.RPC, blocks[200:]...)
	s.says(true, "reload", "Changed: node.cookie_file, node.url")
	blocks = mine(t, &second.RPC, blocks)
	s.reach(rigtest.Model(t, blocks))

	write(access+access, "[node]", second.URL(), second.CookieFile, "[[fallback]]", first.URL(), first.CookieFile)
	s.says(true, "reload", "Changed: fallback")
	rigtest.Submit(t, &first.RPC, blocks[len(blocks)-1])
	second.Stop()
	blocks = mine(t, &first.RPC, blocks)
	s.await(func() error { return wallet.Compare(rigtest.Model(t, blocks)) })
}

func TestListenersTakeListsSocketsAndDistrust(t *testing.T) {
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	dir, err := os.MkdirTemp("", "sockets") // whose name is short
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	socket, forTor, onionFile := filepath.Join(dir, "a socket"), rig.FreeAddr(), filepath.Join(dir, "hostname")
	s := newServer(t, &node.RPC, "--limits.max-connections-per-address", "1",
		"--listen.public", "Example.org:50002:s,example.org:50001:t,file:"+onionFile+":50001:t")
	s.Args = append(s.Args, "--listen.tcp", s.TCP+", unix:"+socket+",untrusted:"+forTor)
	s.serve()
	s.Kill() // which leaves the socket behind
	check(t, os.WriteFile(onionFile, []byte("example.onion\n"), 0o600))
	s.serve()

	conn, err := net.Dial("unix", socket)
	check(t, err)
	local := rig.NewClient(conn)
	defer local.Close()
	visitor := rigtest.Dial(t, forTor)
	if !answers(local) || !answers(s.dial()) || !answers(visitor) || answers(rigtest.Dial(t, forTor)) {
		t.Error("the quota for strangers does not hold on the untrusted listener alone")
	}
	var features struct{ Hosts json.RawMessage }
	check(t, visitor.Call(&features, "server.features"))
	const want = `{"example.onion":{"tcp_port":50001}}`
	if string(features.Hosts) != want {
		t.Errorf("hosts is %s", features.Hosts)
	}
	s.says(true, "status", "example.onion:50001:t", "example.org:50002:s")
	if code, _ := s.get("/connect.png?for=example.onion:50001:t"); code != 200 {
		t.Errorf("the onion's QR code gets %d", code)
	}
}

func TestASnapshotCarriesTheCertificateOnlyWhenAsked(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, smallChain()[:20])
	s := serve(t, &node.RPC)
	for _, flag := range []string{"", "--with-certificate"} {
		dir := filepath.Join(t.TempDir(), "snapshot")
		s.says(true, strings.Join([]string{"snapshot", flag, dir}, " "), "the snapshot is done")
		restored := newServer(t, &node.RPC)
		restored.says(true, "restore "+dir, "height=19")
		restored.serve()
		if same := restored.status().Listen.Fingerprint == s.status().Listen.Fingerprint; same != (flag != "") {
			t.Errorf("with %q, the same certificate: %t", flag, same)
		}
	}
}
