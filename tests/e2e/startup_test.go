package e2e_test

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// fingerprintTree maps everything under dir to its time and content.
func fingerprintTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		check(t, err)
		content, _ := os.ReadFile(path) // none for a directory
		tree[path] = fmt.Sprint(info.ModTime(), sha256.Sum256(content))
		return nil
	})
	if !os.IsNotExist(err) {
		check(t, err)
	}
	return tree
}

// refuses runs a command that must fail with one message, and leave the data directory as it was.
func (s server) refuses(want []string, command string, args ...string) {
	s.t.Helper()
	before := fingerprintTree(s.t, s.DataDir)
	attempt := *s.Electrod
	logged := 0
	if s.Process != nil {
		logged = len(s.Log())
	}
	check(s.t, attempt.Start(command, args...))
	defer attempt.Kill()
	select {
	case <-attempt.Done():
	case <-rigtest.Context(s.t).Done():
		s.t.Fatalf("it kept running:\n%s", attempt.Log())
	}
	log := attempt.Log()[logged:]
	_, message, _ := strings.Cut(log, "electrod: ")
	expectNoRace(s.t, log)
	oneMessage := strings.Count(message, "\n") == 1 && !strings.Contains(log, "level=WARN")
	if attempt.Wait().ExitCode() != 1 || !oneMessage || strings.Contains(log, "hunter2") {
		s.t.Errorf("want exit code 1 and one message, without the password; got %s:\n%s", attempt.Wait(), log)
	}
	for _, text := range want {
		if !strings.Contains(message, text) {
			s.t.Errorf("the message lacks %q:\n%s", text, log)
		}
	}
	if !maps.Equal(before, fingerprintTree(s.t, s.DataDir)) {
		s.t.Errorf("the data directory changed")
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	signet := rigtest.Bitcoind(t, rig.NodeOptions{Network: chain.Signet}, nil)
	otherRegtest := rigtest.Bitcoind(t, rig.NodeOptions{}, extend(blocks[:1], 99))
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = busy.Close() })
	original := serve(t, &node.RPC)
	original.stop()

	for _, indexed := range []bool{false, true} {
		for _, c := range []struct {
			name       string
			args, want []string
			needsIndex bool
		}{
			{
				name: "wrong password",
				args: []string{"--node.user", "me", "--node.password", "hunter2"},
				want: []string{node.URL(), "refused the credentials", "node.password"},
			},
			{
				name: "password in the URL",
				args: []string{"--node.url", "me:hunter2@" + node.Addr},
				want: []string{node.URL(), "refused the credentials"},
			},
			{
				name: "another node's cookie",
				args: []string{"--node.cookie-file", otherRegtest.CookieFile},
				want: []string{otherRegtest.CookieFile, "node.cookie_file"},
			},
			{
				name: "no cookie",
				args: []string{"--node.cookie-file", node.CookieFile + "x"},
				want: []string{node.CookieFile + "x", "no such file"},
			},
			{
				name: "wrong network",
				args: append(signet.Flags(), "--network", "regtest"),
				want: []string{"is on signet, but network is regtest"},
			},
			{
				name: "busy port",
				args: []string{"--listen.tls", busy.Addr().String()},
				want: []string{busy.Addr().String(), "listen.tls"},
			},
			{
				name: "missing certificate",
				args: []string{"--tls.cert-file", "/no/cert", "--tls.key-file", "/no/key"},
				want: []string{"/no/cert"},
			},
			{
				name:       "another network's index",
				args:       signet.Flags(),
				want:       []string{"holds an index of regtest, but network is signet"},
				needsIndex: true,
			},
			{
				name:       "another chain's index",
				args:       otherRegtest.Flags(),
				want:       []string{"another regtest chain", "data_dir"},
				needsIndex: true,
			},
		} {
			if c.needsIndex && !indexed {
				continue
			}
			t.Run(fmt.Sprintf("%s, indexed=%v", c.name, indexed), func(t *testing.T) {
				t.Parallel()
				s := newServer(t, &node.RPC)
				if indexed {
					check(t, os.CopyFS(s.DataDir, os.DirFS(original.DataDir)))
				}
				s.refuses(c.want, "serve", c.args...)
			})
		}
	}

	t.Run("second process", func(t *testing.T) {
		s := serve(t, &node.RPC)
		check(t, syscall.Kill(s.PID(), syscall.SIGSTOP)) // or its own writes would pass for the second one's
		check(t, unix.Waitid(unix.P_PID, s.PID(), new(unix.Siginfo), unix.WSTOPPED, nil))
		for _, command := range []string{"serve", "index"} {
			s.refuses([]string{s.DataDir, "in use by another electrod"}, command)
		}
		check(t, syscall.Kill(s.PID(), syscall.SIGCONT))
		s.reach(rigtest.Model(t, blocks))
	})
	t.Run("root in a service's directory", func(t *testing.T) {
		s := newServer(t, &node.RPC)
		check(t, os.Mkdir(s.DataDir, 0o700))
		rigtest.Need(t, "root", os.Chown(s.DataDir, 54321, 54321))
		s.refuses([]string{"sudo -u '#54321'"}, "index")
	})
	t.Run("someone else's files", func(t *testing.T) {
		for _, command := range [][]string{{"index"}, {"verify"}, {"snapshot", t.TempDir()}} {
			s := newServer(t, &node.RPC)
			check(t, os.MkdirAll(filepath.Join(s.DataDir, "index", "photos"), 0o700))
			s.refuses([]string{"holds something else"}, command[0], command[1:]...)
		}
	})
}

func TestAnUnreachableNodeIsWaitedFor(t *testing.T) {
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	node.Stop()
	s := newServer(t, &node.RPC)
	check(t, s.Start("serve"))
	s.awaitLog(node.URL() + " cannot be reached")
	c := s.dial()
	check(t, c.Call(nil, "server.version"))
	err := c.Call(nil, "blockchain.scripthash.get_balance", scriptOf(1))
	if err == nil || !strings.Contains(err.Error(), "connecting to the node") {
		t.Errorf("a balance without a node: %v", err)
	}
	tree := fingerprintTree(t, s.DataDir)
	if len(tree) > 0 {
		t.Errorf("wrote %v before meeting the node", tree)
	}

	check(t, node.Start(rigtest.Context(t)))
	s.reach(rigtest.Model(t, blocks))
	s.expectLogged("cannot be reached", 1)
}

func TestIndexExitsAtTheTipAndServeCarriesOn(t *testing.T) {
	skipIfShort(t, nothingToRace)
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks)
	s := newServer(t, &node.RPC, "--memory", "64MiB")
	check(t, s.Start("index"))
	state := s.Wait()
	if !state.Success() || !strings.Contains(s.Log(), fmt.Sprint("height=", len(blocks)-1, " transactions=")) {
		t.Fatal("index did not reach the tip")
	}
	blocks = mine(t, &node.RPC, blocks, pay(coinbaseCoin(t, blocks, 20), 7, 500))
	s.serve()
	check(t, s.dial().Compare(rigtest.Model(t, blocks)))
	s.expectLogged("running the first sync", 1)
}

func TestTheCertificateIsKeptAndTLSClosesPromptly(t *testing.T) {
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, rigtest.Chain(chaingen.Shape{TxsPerBlock: 1})[:3])
	s := serve(t, &node.RPC)
	certificate := func(version uint16) string {
		conn, err := tls.Dial("tcp", s.TLS, &tls.Config{InsecureSkipVerify: true, MaxVersion: version})
		check(t, err)
		defer conn.Close()
		// The server's close must follow the client's; the idle timeout is half an hour.
		check(t, conn.CloseWrite())
		deadline, _ := rigtest.Context(t).Deadline()
		check(t, conn.SetDeadline(deadline))
		_, err = io.ReadAll(conn)
		check(t, err)
		return string(conn.ConnectionState().PeerCertificates[0].Raw)
	}
	first := certificate(tls.VersionTLS12)
	s.stop()
	check(t, os.RemoveAll(filepath.Join(s.DataDir, "index")))
	s.serve()
	if certificate(tls.VersionTLS13) != first {
		t.Error("the certificate changed with the index")
	}
	info, err := os.Stat(filepath.Join(s.DataDir, "tls", "key.pem"))
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key's file: %v, %v", info, err)
	}
}
