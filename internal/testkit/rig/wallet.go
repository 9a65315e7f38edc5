package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/btcsuite/btcd/btcjson"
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
	addr string // of its RPC port
}

const (
	walletUser     = "rig"
	walletPassword = "wallet"
)

// StartWallet restores a seed and connects it to server alone, given as "host:port:s" for TLS or "host:port:t".
func StartWallet(ctx context.Context, program, dir, seed, server string) (*Wallet, error) {
	w := &Wallet{addr: FreeAddr()}
	if err := w.writeConfig(filepath.Join(dir, "regtest"), server); err != nil {
		return nil, err
	}
	restore := exec.CommandContext(ctx, program, "restore", seed, "--offline", "--regtest", "-D", dir)
	out, err := restore.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("restoring the wallet: %w\n%s", err, out)
	}
	w.Process, err = StartProcess(filepath.Join(dir, "wallet.log"), program, "daemon", "-v", "--regtest", "-D", dir)
	if err != nil {
		return nil, err
	}
	if err := w.Await(ctx, func() error { return w.Call(ctx, nil, "load_wallet", nil) }); err != nil {
		w.Kill()
		return nil, err
	}
	return w, nil
}

func (w *Wallet) writeConfig(dir, server string) error {
	_, portText, _ := net.SplitHostPort(w.addr)
	port, _ := strconv.Atoi(portText)
	config, err := json.Marshal(map[string]any{
		"rpcuser": walletUser, "rpcpassword": walletPassword, "rpcsock": "tcp", "rpchost": "127.0.0.1", "rpcport": port,
		"server": server, "oneserver": true, "auto_connect": false, "check_updates": false, "use_gossip": false,
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "config"), config, 0o600)
}

// Call runs one of Electrum's commands. Its arguments go by name, which rpcclient cannot send.
func (w *Wallet) Call(ctx context.Context, result any, command string, args map[string]any) error {
	if args == nil {
		args = map[string]any{}
	}
	body, err := json.Marshal(map[string]any{"jsonrpc": "1.0", "id": 1, "method": command, "params": args})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+w.addr, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.SetBasicAuth(walletUser, walletPassword)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var reply btcjson.Response
	err = json.NewDecoder(resp.Body).Decode(&reply)
	switch {
	case err != nil:
		return fmt.Errorf("%s: HTTP %d: %w", command, resp.StatusCode, err)
	case reply.Error != nil:
		return fmt.Errorf("%s: %w", command, reply.Error)
	case result == nil || reply.Result == nil:
		return nil
	}
	return json.Unmarshal(reply.Result, result)
}
