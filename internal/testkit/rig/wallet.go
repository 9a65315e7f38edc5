package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// FindElectrum looks for a current Electrum in $ELECTRUM, then on the PATH.
func FindElectrum() (string, error) { return findProgram("ELECTRUM", "electrum") }

// FindOldElectrum looks in $ELECTRUM_1_4 for an Electrum that speaks only protocol 1.4.
func FindOldElectrum() (string, error) { return findProgram("ELECTRUM_1_4", "electrum-1.4") }

// FindChromium looks in $CHROMIUM, then on the PATH.
func FindChromium() (string, error) { return findProgram("CHROMIUM", "chromium") }

// Wallet is a real Electrum, run as a daemon on regtest.
type Wallet struct {
	*Process
	rpc RPC
}

// StartWallet restores a seed and connects it to server alone, given as "host:port:s" for TLS or "host:port:t".
func StartWallet(ctx context.Context, program, dir, seed, server string) (*Wallet, error) {
	w := &Wallet{rpc: RPC{Addr: FreeAddr(), CookieFile: filepath.Join(dir, "credentials")}}
	_, portText, _ := net.SplitHostPort(w.rpc.Addr)
	port, _ := strconv.Atoi(portText)
	config, err := json.Marshal(map[string]any{
		"rpcuser": "rig", "rpcpassword": "wallet", "rpcsock": "tcp", "rpchost": "127.0.0.1", "rpcport": port,
		"server": server, "oneserver": true, "auto_connect": false, "check_updates": false, "use_gossip": false,
	})
	if err := errors.Join(err, os.MkdirAll(filepath.Join(dir, "regtest"), 0o700),
		os.WriteFile(filepath.Join(dir, "regtest", "config"), config, 0o600), os.WriteFile(w.rpc.CookieFile, []byte("rig:wallet"), 0o600)); err != nil {
		return nil, err
	}
	if out, err := exec.CommandContext(ctx, program, "restore", seed, "--offline", "--regtest", "-D", dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("restoring the wallet: %w\n%s", err, out)
	}
	if w.Process, err = StartProcess(filepath.Join(dir, "wallet.log"), program, "daemon", "-v", "--regtest", "-D", dir); err != nil {
		return nil, err
	}
	if err := w.Await(ctx, func() error { return w.Call(ctx, nil, "load_wallet", nil) }); err != nil {
		w.Kill()
		return nil, err
	}
	return w, nil
}

// Call runs one of Electrum's commands.
func (w *Wallet) Call(ctx context.Context, result any, command string, args map[string]any) error {
	if args == nil {
		args = map[string]any{}
	}
	return w.rpc.send(ctx, result, command, args)
}
