// Command demo shows electrod at work on a private regtest chain.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"electrod/internal/testkit/rig"
)

func main() {
	program := flag.String("electrod", "bin/electrod", "the program to show")
	length := flag.Duration("for", 0, "stop after this long (default: at Ctrl-C)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *program, *length)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, program string, length time.Duration) (err error) {
	dir, err := os.MkdirTemp("", "electrod-demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	node, err := startNode(ctx, filepath.Join(dir, "node"))
	if err != nil {
		return err
	}
	defer node.Kill()
	fmt.Println("Mining a chain with some payments...")
	town, err := newTown(ctx, &node.RPC)
	if err != nil {
		return err
	}

	server := rig.NewElectrod(program, dir, &node.RPC)
	server.Prefer("127.0.0.1:50001", "127.0.0.1:50002", "127.0.0.1:50080")
	if err := server.Start("serve"); err != nil {
		return err
	}
	defer server.Stop()
	if err := server.AwaitReady(ctx); err != nil {
		return err
	}
	if err := explain(ctx, server); err != nil {
		return err
	}
	return town.live(ctx, length)
}

func startNode(ctx context.Context, dir string) (*rig.Node, error) {
	bitcoind, err := rig.FindBitcoind()
	if err == nil {
		fmt.Println("Starting a private regtest node:", bitcoind)
		return rig.StartBitcoind(ctx, bitcoind, rig.NodeOptions{Dir: dir, REST: true, ZMQ: true})
	}
	fmt.Println("There is no bitcoind here, so building btcd and starting it as a private regtest node...")
	return rig.StartBtcd(ctx, rig.NodeOptions{Dir: dir})
}

func explain(ctx context.Context, server *rig.Electrod) error {
	query := []string{server.Program, "query", "--network", "regtest", "--listen.tcp", server.TCP, walletAddress}
	answer, err := exec.CommandContext(ctx, query[0], query[1:]...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, answer)
	}
	balance, _, _ := strings.Cut(string(answer), "\n\n")
	fmt.Printf(`
electrod is serving the chain on %[1]s (plain) and %[2]s (TLS).
Its dashboard is at http://%[4]s

Connect a wallet, to watch the demo's address:
  electrum --regtest restore -w demo-wallet --offline %[3]s
  electrum --regtest -w demo-wallet --oneserver --server %[2]s:s
  Sparrow: start it with -n regtest, and set a private Electrum server at %[1]s

Or ask about that address in another terminal:
  %[5]s
which now begins
%[6]s

A payment or a block arrives every %[7]s. Ctrl-C stops the demo and deletes its files.
`, server.TCP, server.TLS, walletAddress, server.HTTP, strings.Join(query, " "), balance, beat)
	return nil
}
