package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/server/certs"
)

func TestASnapshotTakenWhileBlocksArriveRestoresElsewhere(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	base := smallChain()
	blocks := branch(base, 150, 10_000, coinbaseCoin(t, base, 23))
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, base)
	s := serve(t, &node.RPC)
	running := filepath.Join(t.TempDir(), "running")
	stopped := t.TempDir()
	arrived := make(chan error, 1)
	go func() {
		var err error
		for _, block := range blocks[len(base):] {
			err = errors.Join(err, node.Submit(t.Context(), block))
		}
		arrived <- err
	}()
	s.awaitLog("new tip")
	s.says(true, "snapshot "+running, "the snapshot is done")
	check(t, <-arrived)
	m := rigtest.Model(t, blocks)
	s.reach(m)
	s.stop()
	s.says(true, "snapshot "+stopped, "height=357")
	s.says(false, "snapshot "+stopped, "is not empty")
	s.says(false, "restore "+stopped, "never overwrites an index")

	for _, dir := range []string{running, stopped} {
		before := fingerprintTree(t, dir)
		replica := newServer(t, &node.RPC)
		replica.says(true, "restore "+dir, "height=357 transactions=")
		replica.serve()
		check(t, replica.dial().Compare(m))
		replica.verifies()
		syncedAfresh := strings.Contains(replica.Log(), "first sync")
		changed := !maps.Equal(before, fingerprintTree(t, dir))
		holdsKey := strings.Contains(fmt.Sprint(before), ".pem")
		if syncedAfresh || changed || holdsKey {
			t.Error("the replica synced afresh, or the snapshot changed or holds the TLS key")
		}
	}

	tables, _ := filepath.Glob(filepath.Join(stopped, "index", "*.sst"))
	table := filepath.Join("index", filepath.Base(tables[0]))
	edit := func(name string, change func([]byte) []byte) func(string) error {
		return func(dir string) error {
			content, err := os.ReadFile(filepath.Join(dir, name))
			return errors.Join(err, os.WriteFile(filepath.Join(dir, name), change(content), 0o600))
		}
	}
	flipABit := func(content []byte) []byte {
		content[10] ^= 1
		return content
	}
	raiseFormat := func(content []byte) []byte {
		return []byte(strings.Replace(string(content), `"format": `, `"format": 99`, 1))
	}
	for _, c := range []struct {
		want   string
		damage func(dir string) error
	}{
		{filepath.Base(table), func(dir string) error { return os.Remove(filepath.Join(dir, table)) }},
		{filepath.Base(table), edit(table, flipABit)},
		{"manifest is missing", func(dir string) error { return os.Remove(filepath.Join(dir, "manifest.json")) }},
		{"upgrade electrod", edit("manifest.json", raiseFormat)},
	} {
		dir := t.TempDir()
		replica := newServer(t, &node.RPC)
		check(t, errors.Join(os.CopyFS(dir, os.DirFS(stopped)), c.damage(dir)))
		replica.says(false, "restore "+dir, c.want)
		left, _ := os.ReadDir(replica.DataDir)
		if len(left) > 0 {
			t.Errorf("a refused restore left %v", left)
		}
	}
	behind := rigtest.Bitcoind(t, rig.NodeOptions{}, base)
	newServer(t, &behind.RPC).says(false, "restore "+stopped, "does not have the snapshot's block 357")
}

func TestLimitsSeeTheClientBehindAProxy(t *testing.T) {
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	s := serve(t, &node.RPC, "--limits.proxies", "127.0.0.2", "--limits.max-connections-per-address", "1")
	served := func(from, client string) bool {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", s.TCP)
		check(t, err)
		if client != "" {
			_, err = io.WriteString(conn, "PROXY TCP4 "+client+" 192.0.2.1 1234 50001\r\n")
			check(t, err)
		}
		c := rig.NewClient(conn)
		t.Cleanup(c.Close)
		return c.Call(nil, "server.ping") == nil
	}
	for i, c := range []struct {
		from, client string
		want         bool
	}{
		{"127.0.0.2", "198.51.100.1", true},
		{"127.0.0.2", "198.51.100.1", false},
		{"127.0.0.2", "198.51.100.2", true},
		{"127.0.0.2", "", false},
		{"127.0.0.3", "198.51.100.3", false},
	} {
		got := served(c.from, c.client)
		if got != c.want {
			t.Errorf("connection %d, from %s for %q: served is %v", i, c.from, c.client, got)
		}
	}
}

func TestDrainingFailsReadyzAndGoesOnAnswering(t *testing.T) {
	t.Parallel()
	s := serve(t, &rigtest.Bitcoind(t, rig.NodeOptions{}, nil).RPC, "--listen.drain", "1h")
	check(t, syscall.Kill(s.PID(), syscall.SIGTERM))
	s.awaitLog("draining")
	status, reason := s.get("/readyz")
	err := s.dial().Call(nil, "blockchain.scripthash.get_balance", scriptOf(1))
	if status != 503 || err != nil {
		t.Errorf("/readyz: %d %s; a balance: %v", status, reason, err)
	}
}

func TestAWalletSurvivesItsReplicaBehindHAProxy(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	t.Parallel()
	needPrograms(t, "haproxy")
	blocks := smallChain()
	dir := t.TempDir()
	front := rig.FreeAddr()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	cert := filepath.Join(dir, "cert")
	key := filepath.Join(dir, "key")
	shipped, err := os.ReadFile("../../deploy/haproxy.cfg")
	check(t, errors.Join(err, certs.EnsureSelfSigned(cert, key)))
	config := strings.Replace(string(shipped), "0.0.0.0:50002", front, 1)
	var replicas []server
	for _, placeholder := range []string{"192.0.2.11", "192.0.2.12"} {
		s := serve(t, &node.RPC, "--limits.proxies", "127.0.0.2", "--tls.cert-file", cert, "--tls.key-file", key)
		_, httpPort, _ := net.SplitHostPort(s.HTTP)
		target := s.TLS + " port " + httpPort + " source 127.0.0.2"
		config = strings.Replace(config, placeholder+":50002 port 50080", target, 1)
		replicas = append(replicas, s)
	}
	if strings.Contains(config, "192.0.2.") || strings.Contains(config, "0.0.0.0") {
		t.Fatalf("an address outside this test is left:\n%s", config)
	}
	configFile := filepath.Join(dir, "cfg")
	check(t, os.WriteFile(configFile, []byte(config), 0o600))
	proxy, err := rig.StartProcess(filepath.Join(dir, "log"), "haproxy", "-db", "-n", "100", "-f", configFile)
	check(t, err)
	defer proxy.Kill()

	w := startWallet(t, rig.FindElectrum, front+":s")
	payWallet := func(height int) *wire.MsgTx {
		coins := coinbaseCoin(t, blocks, height)
		payment := chaingen.Spend(coins, wire.NewTxOut(int64(coins[0].Value), w.script()))
		blocks = mine(t, &node.RPC, blocks, payment)
		return payment
	}
	payWallet(20)
	w.awaitBalance(map[string]string{"confirmed": "50"})
	killed := 0
	for _, s := range replicas {
		_, status := s.get("/status")
		if strings.Contains(status, "electrum/") {
			s.Kill()
			killed++
		}
	}
	if killed != 1 {
		t.Fatalf("the wallet was on %d replicas", killed)
	}
	payment := payWallet(21)
	w.awaitBalance(map[string]string{"confirmed": "100"})
	w.awaitVerified(payment.TxHash().String(), 1)
}
