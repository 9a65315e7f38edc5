package e2e_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// copyOfTheProject spares the checkout's bin directory. It leaves out all that other tests or git may be writing.
func copyOfTheProject(t *testing.T) string {
	dir := t.TempDir()
	entries, err := os.ReadDir("../..")
	check(t, err)
	var sources []string
	for _, entry := range entries {
		if !slices.Contains([]string{".cache", ".git", "bin"}, entry.Name()) {
			sources = append(sources, filepath.Join("../..", entry.Name()))
		}
	}
	run(t, "cp", slices.Concat([]string{"-R", "--preserve=mode,timestamps"}, sources, []string{dir})...)
	return dir
}

func TestInstalledPrograms(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	needPrograms(t, "dpkg-shlibdeps", "man")
	blocks := smallChain()
	source := copyOfTheProject(t)
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks)
	works := func(prefix, manual string, args ...string) {
		t.Helper()
		s := newServer(t, &node.RPC, args...)
		s.Program = filepath.Join(prefix, "bin", "electrod")
		s.serve()
		check(t, s.dial().Compare(rigtest.Model(t, blocks)))
		s.stop()
		version := run(t, s.Program, "version")
		wantVersion := regexp.MustCompile(
			`^electrod [\d.]+\ncommit 1234abcd\nindex format \d+\nRocksDB \d+\.\d+\.\d+\nSHA-256 \S+\n$`)
		if !wantVersion.MatchString(version) {
			t.Errorf("version: %s", version)
		}
		page := run(t, "man", "--warnings", "-l", filepath.Join(prefix, "share/man/man1", manual))
		complete := strings.Contains(page, "restore DIR") && strings.Contains(page, "ELECTROD_NODE_URL")
		if !complete || strings.Contains(page, "warning:") {
			t.Errorf("the man page:\n%s", page)
		}
	}

	prefix := t.TempDir()
	run(t, "make", "-C", source, "install", "PREFIX="+prefix, "COMMIT=1234abcd")
	works(prefix, "electrod.1")
	run(t, "make", "-C", source, "uninstall", "PREFIX="+prefix)
	left := run(t, "find", prefix, "-type", "f")
	if left != "" {
		t.Errorf("uninstall left %s", left)
	}

	if os.Getenv("ROCKSDB_PREFIX") != "" {
		t.Skip("a package needs the system's own RocksDB")
	}
	root := t.TempDir()
	run(t, "make", "-C", source, "deb", "COMMIT=1234abcd")
	packages, _ := filepath.Glob(filepath.Join(source, "bin", "*.deb"))
	run(t, "dpkg-deb", slices.Concat([]string{"--extract"}, packages, []string{root})...)
	config := filepath.Join(root, "etc/electrod/config.toml")
	works(filepath.Join(root, "usr"), "electrod.1.gz", "--config", config)
	depends := run(t, "dpkg-deb", "--field", packages[0], "Depends")
	if !strings.Contains(depends, "librocksdb") || !strings.Contains(depends, "libzmq") {
		t.Errorf("the package depends on %s", depends)
	}
	text := run(t, "cat", config)
	if !strings.Contains(text, "\ndata_dir = \"/var/lib/electrod\"\n") {
		t.Errorf("the package's settings:\n%s", text)
	}
}

func TestDeploymentFilesNameThisVersion(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	version := strings.Fields(run(t, program, "version"))[1]
	for file, format := range map[string]string{
		"kubernetes.yaml":           "electrod:%s ",
		"umbrel/docker-compose.yml": "electrod:%s ",
		"umbrel/umbrel-app.yml":     "version: %q",
	} {
		want := fmt.Sprintf(format, version)
		content := run(t, "cat", "../../deploy/"+file)
		if !strings.Contains(content, want) {
			t.Errorf("deploy/%s lacks %s", file, want)
		}
	}
}

func TestSystemdIsToldWhatHappens(t *testing.T) {
	t.Parallel()
	systemd, err := net.ListenPacket("unixgram", fmt.Sprint("@electrod-test-", os.Getpid()))
	check(t, err)
	defer func() { _ = systemd.Close() }()
	await := func(want string) {
		t.Helper()
		check(t, systemd.SetReadDeadline(time.Now().Add(rigtest.Patience)))
		message := make([]byte, 4096)
		for {
			n, _, err := systemd.ReadFrom(message)
			check(t, err)
			if regexp.MustCompile(want).Match(message[:n]) {
				return
			}
		}
	}
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	node.Stop()
	s := newServer(t, &node.RPC)
	s.Wrapper = []string{"env", "NOTIFY_SOCKET=" + systemd.LocalAddr().String(), "WATCHDOG_USEC=300000"}
	check(t, s.Start("serve"))
	await(`^READY=1$`)
	check(t, s.dial().Call(nil, "server.ping"))
	await(`^STATUS=.*cannot be reached.*\nWATCHDOG=1$`)
	check(t, node.Start(rigtest.Context(t)))
	await(`^STATUS=serving\nWATCHDOG=1$`)
	go func() { s.Stop() }()
	await(`^STOPPING=1$`)
}

// `make test-image` builds an image and runs this. The container shares this machine's network.
func TestTheImage(t *testing.T) {
	skipIfShort(t, nothingToRace)
	image := os.Getenv("IMAGE")
	if image == "" {
		t.Skip("IMAGE is not set")
	}
	blocks := smallChain()
	payment := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true, ZMQ: true}, blocks)
	cookie, err := os.ReadFile(node.CookieFile)
	check(t, err)
	user, password, _ := strings.Cut(string(cookie), ":")

	created := output(t, exec.Command("buildah", "from", "--quiet", "--pull=never", image))
	container := strings.TrimSpace(string(created))
	tcp := rig.FreeAddr()
	defer run(t, "buildah", "rm", container)
	inside := []string{"run"}
	for name, value := range map[string]string{
		"NETWORK": "regtest", "NODE_URL": node.URL(), "NODE_USER": user, "NODE_PASSWORD": password,
		"LISTEN_TCP": tcp, "LISTEN_TLS": rig.FreeAddr(), "LISTEN_HTTP": rig.FreeAddr(),
	} {
		inside = append(inside, "--env", "ELECTROD_"+name+"="+value)
	}
	inside = slices.Clip(append(inside, container))
	logFile := filepath.Join(t.TempDir(), "log")
	server, err := rig.StartProcess(logFile, "buildah", append(inside, "electrod", "serve")...)
	check(t, err)
	defer server.Stop()
	answers := func(mempool ...*wire.MsgTx) func() error {
		return func() error {
			c, err := rig.Dial(tcp)
			if err != nil {
				return err
			}
			defer c.Close()
			return c.Compare(rigtest.Model(t, blocks, mempool...))
		}
	}
	check(t, server.Await(rigtest.Context(t), answers()))
	check(t, node.Send(t.Context(), payment))
	check(t, server.Await(rigtest.Context(t), answers(payment)))

	const report = "id -u && dpkg --print-architecture && electrod version && electrod status"
	out := run(t, "buildah", append(inside, "sh", "-c", report)...)
	t.Log(out)
	if !strings.HasPrefix(out, "1000\n") || !strings.Contains(out, "regtest, ready") {
		t.Error("want user 1000, and a health check that passes")
	}
}
