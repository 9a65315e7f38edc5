package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"electrod/internal/testkit/rig"
)

// contender is a server that can be measured.
type contender struct {
	name string
	// command gives the program and its arguments, to keep its index in dir and listen on addr.
	command func(dir, addr string, node *benchNode) ([]string, error)
}

func electrodContender(program, memory string, wrapper ...string) contender {
	return contender{"electrod", func(dir, addr string, node *benchNode) ([]string, error) {
		command := []string{program, "serve", "--data-dir", dir, "--memory", memory, "--listen.tcp", addr, "--listen.tls=", "--listen.http="}
		return slices.Concat(wrapper, command, node.Flags()), nil
	}}
}

// Fulcrum gets its fastest documented settings, and limits high enough never to be met.
const fulcrumSettings = `
db_mem = 2048
bitcoind_clients = 4
bitcoind_throttle = 10000 5000 1000
polltime = 0.5
zmq_allow_hashtx = true
txhash_cache = 256
max_history = 25000000
max_buffer = 100000000
max_batch = 10000
max_clients_per_ip = 0
max_subs_per_ip = 1000000
max_pending_connections = 9999
peering = false
announce = false
upnp = false
`

func fulcrumContender(program string) contender {
	return contender{"Fulcrum", func(dir, addr string, node *benchNode) ([]string, error) {
		file := dir + ".conf"
		settings := fmt.Sprintf("datadir = %s\ntcp = %s\nbitcoind = %s\nrpccookie = %s%s", dir, addr, node.Addr, node.CookieFile, fulcrumSettings)
		return []string{program, file}, os.WriteFile(file, []byte(settings), 0o600)
	}}
}

// electrs gets both cores for its database, larger batches, and its shortest poll.
const electrsSettings = "--db-parallelism 2 --index-batch-size 100 --wait-duration-secs 1 --skip-block-download-wait --skip-default-conf-files --log-filters INFO"

func electrsContender(program string) contender {
	return contender{"electrs", func(dir, addr string, node *benchNode) ([]string, error) {
		return append([]string{
			program, "--network", "regtest", "--db-dir", dir, "--electrum-rpc-addr", addr, "--monitoring-addr", rig.FreeAddr(),
			"--daemon-dir", filepath.Dir(filepath.Dir(node.CookieFile)), "--cookie-file", node.CookieFile,
			"--daemon-rpc-addr", node.Addr, "--daemon-p2p-addr", node.p2pAddr,
		}, strings.Fields(electrsSettings)...), nil
	}}
}

// with adds arguments.
func (c contender) with(args ...string) contender {
	return contender{c.name, func(dir, addr string, node *benchNode) ([]string, error) {
		command, err := c.command(dir, addr, node)
		return append(command, args...), err
	}}
}
