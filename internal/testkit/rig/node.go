package rig

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"electrod/internal/chain"
)

// NodeOptions says how to run a node. It never connects to a peer.
type NodeOptions struct {
	Dir     string
	Network *chain.Network // regtest if nil
	REST    bool           // bitcoind only
	ZMQ     bool           // bitcoind only: publish "sequence"
	Args    []string
}

// Node is a running bitcoind or btcd.
type Node struct {
	*Process
	RPC
	ZMQAddr string

	dir, program string
	args         []string
}

// FindBitcoind looks in $BITCOIND, then on the PATH.
func FindBitcoind() (string, error) { return findProgram("BITCOIND", "bitcoind") }

func findProgram(variable, name string) (string, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv(variable), name))
	if err != nil {
		return "", fmt.Errorf("%w; install it or set %s", err, variable)
	}
	return path, nil
}

// StartBitcoind runs Bitcoin Core or Knots, without txindex, and waits until it answers.
func StartBitcoind(ctx context.Context, program string, o NodeOptions) (*Node, error) {
	n := newNode(program, o)
	n.CookieFile = filepath.Join(o.Dir, n.Network.Subdir, ".cookie")
	_, port, _ := net.SplitHostPort(n.Addr)
	name := map[*chain.Network]string{chain.Mainnet: "main", chain.Testnet3: "test"}[n.Network]
	if name == "" {
		name = n.Network.Name
	}
	n.args = []string{
		"-chain=" + name, "-datadir=" + o.Dir, "-rpcport=" + port, "-rpcbind=127.0.0.1", "-rpcallowip=127.0.0.1",
		"-connect=0", "-dnsseed=0", "-listen=0", "-natpmp=0", "-nodebuglogfile", "-fallbackfee=0.0001",
	}
	help, err := exec.CommandContext(ctx, program, "-help", "-datadir="+os.TempDir(), "-nosettings").Output()
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", program, err)
	}
	if slices.Contains(o.Args, "-listen=1") {
		n.args = slices.DeleteFunc(n.args, func(arg string) bool { return arg == "-listen=0" })
	}
	if bytes.Contains(help, []byte("-corepolicy")) { // Knots
		n.args = append(n.args, "-corepolicy")
	}
	if o.REST {
		n.args = append(n.args, "-rest")
	}
	if o.ZMQ {
		n.ZMQAddr = FreeAddr()
		n.args = append(n.args, "-zmqpubsequence=tcp://"+n.ZMQAddr)
	}
	n.args = append(n.args, o.Args...)
	return n, n.Start(ctx)
}

// StartBtcd builds btcd as a Go tool and runs it on regtest, which it wipes at every start.
func StartBtcd(ctx context.Context, o NodeOptions) (*Node, error) {
	path, err := exec.CommandContext(ctx, "go", "tool", "-n", "btcd").Output()
	if err != nil {
		return nil, fmt.Errorf("building btcd with `go tool`: %w", err)
	}
	n := newNode(strings.TrimSpace(string(path)), o)
	n.CookieFile = filepath.Join(o.Dir, "credentials")
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(n.CookieFile, []byte("rig:regtest"), 0o600); err != nil {
		return nil, err
	}
	n.args = append([]string{
		"--regtest", "--nolisten", "--nodnsseed", "--notls", "--rpclisten=" + n.Addr, "--rpcuser=rig", "--rpcpass=regtest",
		"--configfile=" + os.DevNull, "--datadir=" + o.Dir, "--logdir=" + o.Dir,
	}, o.Args...)
	return n, n.Start(ctx)
}

func newNode(program string, o NodeOptions) *Node {
	if o.Network == nil {
		o.Network = chain.Regtest
	}
	return &Node{RPC: RPC{Network: o.Network, Addr: FreeAddr()}, dir: o.Dir, program: program}
}

// Start runs a stopped node again, on the same ports, and waits until it answers.
func (n *Node) Start(ctx context.Context, extraArgs ...string) (err error) {
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return err
	}
	args := slices.Concat(extraArgs, n.args)
	n.Process, err = StartProcess(filepath.Join(n.dir, "node.log"), n.program, args...)
	if err != nil {
		return err
	}
	err = n.Await(ctx, func() error {
		if err := n.listening(ctx); err != nil { // spares rpcclient's pause after a refused connection
			return err
		}
		return n.Call(ctx, nil, "getblockcount")
	})
	if err != nil {
		n.Kill()
	}
	return err
}

// AwaitHeight waits until the node's chain has reached height.
func (n *Node) AwaitHeight(ctx context.Context, height chain.Height) error {
	return n.Await(ctx, func() error {
		var got chain.Height
		err := n.Call(ctx, &got, "getblockcount")
		if err != nil || got >= height {
			return err
		}
		return fmt.Errorf("the node is at height %d, not %d", got, height)
	})
}
