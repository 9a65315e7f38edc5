package e2e_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func (s server) status() (got status.Status) {
	s.t.Helper()
	_, body := s.get("/status")
	check(s.t, json.Unmarshal([]byte(body), &got))
	return got
}

func lacks(what, text string, want []string) error {
	for _, words := range want {
		if !strings.Contains(text, words) {
			return fmt.Errorf("%s lacks %q: %s", what, words, text)
		}
	}
	return nil
}

// awaitFault waits until /readyz, status, doctor and the log all tell of a fault.
func (s server) awaitFault(want ...string) {
	s.t.Helper()
	s.await(func() error {
		code, reason := s.get("/readyz")
		return lacks("/readyz", fmt.Sprint(code, reason), append(want, fmt.Sprint(http.StatusServiceUnavailable)))
	})
	check(s.t, lacks("the log", s.Log(), want))
	s.says(false, "status", append(want, "Fault the")...)
	s.says(false, "doctor", append(want, "FAIL server")...)
}

// awaitWarning waits until status and the log both give a warning.
func (s server) awaitWarning(want ...string) {
	s.t.Helper()
	s.await(func() error { return lacks("the warnings", fmt.Sprint(s.status().Warnings), want) })
	check(s.t, lacks("the log", s.Log(), want))
}

func (s server) awaitHealth() {
	s.t.Helper()
	s.await(func() error {
		_, body := s.get("/readyz")
		return lacks("/readyz", "^"+body, []string{"^ready"})
	})
}

func restart(t *testing.T, node *rig.Node, args ...string) {
	t.Helper()
	node.Stop()
	check(t, node.Start(rigtest.Context(t), args...))
}

func TestARestartWithBlocksOnlyIsTold(t *testing.T) {
	t.Parallel()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, smallChain())
	s := serve(t, &node.RPC)
	restart(t, node, "-blocksonly")
	s.awaitWarning("remove blocksonly")
	s.awaitHealth()
	s.says(true, "doctor", "warn relay")
}

func TestADamagedBlockOfTheNodesIsToldUntilItIsMended(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	dir := t.TempDir()
	node := rigtest.Bitcoind(t, rig.NodeOptions{Dir: dir, Args: []string{"-blocksxor=0"}}, blocks)
	s := serve(t, &node.RPC)
	tx := blocks[6].Transactions[0]
	txid := tx.TxHash()
	flipABit := func() {
		node.Stop()
		file := filepath.Join(dir, "regtest", "blocks", "blk00000.dat")
		content, err := os.ReadFile(file)
		check(t, err)
		root := blocks[6].Header.MerkleRoot
		const intoTheCoinbase = 100
		content[bytes.Index(content, root[:])+intoTheCoinbase] ^= 1
		check(t, os.WriteFile(file, content, 0o600))
		check(t, node.Start(rigtest.Context(t)))
	}
	want := []string{"damaged copy of block " + blocks[6].BlockHash().String(), "-reindex"}

	flipABit()
	s.awaitHealth()
	err := s.dial().Call(nil, "blockchain.transaction.get", txid.String())
	check(t, lacks("the wallet's error", fmt.Sprint(err), []string{"damaged"}))
	s.awaitFault(want...)
	syncing := newServer(t, &node.RPC)
	check(t, syncing.Start("serve"))
	syncing.awaitLog("running the first sync")
	syncing.awaitFault(want...)

	flipABit()
	s.awaitHealth()
	syncing.awaitHealth()
	check(t, s.dial().Call(nil, "blockchain.transaction.get", txid.String()))
}

// documentedWhitelist is the line that docs/setup.md gives.
func documentedWhitelist(t *testing.T) (methods []string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/setup.md")
	check(t, err)
	_, rest, _ := strings.Cut(string(page), "\nrpcwhitelist=electrod:")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Split(line, ",")
}

func allowAllBut(t *testing.T, forbidden ...string) string {
	allowed := slices.DeleteFunc(documentedWhitelist(t), func(m string) bool { return slices.Contains(forbidden, m) })
	return "-rpcwhitelist=electrod:" + strings.Join(allowed, ",")
}

// The hash is HMAC-SHA256 of the password "secret" with the key "salt", by openssl dgst.
const rpcauth = "-rpcauth=electrod:salt$98e5340f0f4f96d2b80c2a90da0d03cf46c35e9492918cc7af73d9a39efa5981"

func TestAForbiddenMethodIsNamed(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{rpcauth, "-rpcwhitelistdefault=0"}}, blocks)
	s := newServer(t, &node.RPC, "--node.user", "electrod", "--node.password", "secret")

	restart(t, node, allowAllBut(t, "getblockchaininfo", "getrawmempool", "getindexinfo"))
	s.says(false, "doctor", "FAIL calls", "forbids getblockchaininfo,getrawmempool;", "forbids getindexinfo,")

	restart(t, node, allowAllBut(t, "sendrawtransaction"))
	s.serve()
	s.awaitFault("forbids sendrawtransaction", "rpcwhitelist")

	// What nix-bitcoin's user lacks.
	restart(t, node, allowAllBut(t, "submitpackage", "getchainstates", "getconnectioncount"))
	s.awaitHealth()
	s.says(true, "doctor", "submitpackage")

	restart(t, node, allowAllBut(t))
	s.awaitHealth()
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	check(t, s.dial().Call(nil, "blockchain.transaction.broadcast", hexOfWire(payment)))
	s.reach(rigtest.Model(t, blocks, payment))
	s.verifies()
}

func TestStartedWithoutTheNodeAnIndexGivesHeadersAndNoBalance(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	s := serve(t, &node.RPC)
	s.stop()
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	blocks = mine(t, &node.RPC, blocks, payment)
	node.Stop()

	check(t, s.Start("serve"))
	s.awaitLog("cannot be reached")
	check(t, syscall.Kill(s.PID(), syscall.SIGHUP))
	s.says(false, "status", "connecting to the node, with the index at block 207", "cannot be reached")
	var used size.Bytes
	for _, family := range s.status().Disk.Families {
		used += family
	}
	if used == 0 {
		t.Error("status shows no index")
	}
	var tip rig.Tip
	s.says(true, "query --listen.tcp= blockchain.block.header 207", hexOfWire(&blocks[207].Header)) // over TLS
	c := s.dial()
	check(t, c.Call(&tip, "blockchain.headers.subscribe"))
	err := c.Call(nil, "blockchain.scripthash.get_balance", scriptOf(5000)) // the index lacks its payment
	if tip.Height != 207 || err == nil || answers(c) {
		t.Errorf("the tip is %v, and a balance gives %v; want an error, and then no connection", tip, err)
	}

	check(t, node.Start(rigtest.Context(t)))
	s.reach(rigtest.Model(t, blocks))
	s.stop()
}

func TestAnExpiredCertificateIsTold(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	certFile, keyFile := writeExpiredCertificate(t)
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	s := serve(t, &node.RPC, "--tls.cert-file", certFile, "--tls.key-file", keyFile)
	s.awaitWarning(certFile, "has expired, on 2021-01-01", "renew it")
	s.says(false, "doctor", "FAIL certificate", "has expired")
}

func writeExpiredCertificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Date(2021, time.January, 1, 12, 0, 0, 0, time.UTC)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("CERTIFICATE", cert), write("PRIVATE KEY", keyDER)
}
