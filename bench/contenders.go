package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"electrod/internal/testkit/rig"
)

// contender is a server that can be measured.
type contender struct {
	name    string
	program string
	files   bool // it reads the node's block files
	// args make the program keep its index in dir and listen on addr.
	args    func(dir, addr string, node *benchNode) ([]string, error)
	extra   []string // follow args
	wrapper []string // a command that runs the program, such as taskset
}

func (c contender) command(dir, addr string, node *benchNode) ([]string, error) {
	args, err := c.args(dir, addr, node)
	return slices.Concat(c.wrapper, []string{c.program}, rig.LastFlags(args, c.extra)), err
}

// with adds arguments.
func (c contender) with(args ...string) contender {
	c.extra = slices.Concat(c.extra, args)
	return c
}

// under has another command run the program.
func (c contender) under(wrapper ...string) contender {
	c.wrapper = slices.Concat(wrapper, c.wrapper)
	return c
}

// everyone is electrod's builds in turn for each round, and then the peers once.
func (b *bench) everyone() []contender {
	return slices.Concat(inTurn(b.rounds, b.electrods(usualMemory)), b.peers)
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
	args := func(dir, addr string, node *benchNode) ([]string, error) {
		file := dir + ".conf"
		places := fmt.Sprintf("datadir = %s\ntcp = %s\nbitcoind = %s\nrpccookie = %s", dir, addr, node.Addr, node.CookieFile)
		return []string{file}, os.WriteFile(file, []byte(places+fulcrumSettings), 0o600)
	}
	return contender{name: "Fulcrum", program: program, args: args}
}

// electrs gets both cores for its database, larger batches, and its shortest poll.
var electrsSettings = []string{
	"--db-parallelism", "2", "--index-batch-size", "100", "--wait-duration-secs", "1",
	"--skip-block-download-wait", "--skip-default-conf-files", "--log-filters", "INFO",
}

func electrsContender(program string) contender {
	args := func(dir, addr string, node *benchNode) ([]string, error) {
		nodeDir := filepath.Dir(filepath.Dir(node.CookieFile))
		return []string{
			"--network", "regtest", "--db-dir", dir, "--electrum-rpc-addr", addr, "--monitoring-addr", rig.FreeAddr(),
			"--daemon-dir", nodeDir, "--cookie-file", node.CookieFile,
			"--daemon-rpc-addr", node.Addr, "--daemon-p2p-addr", node.p2pAddr,
		}, nil
	}
	return contender{name: "electrs", program: program, args: args, extra: electrsSettings}
}
