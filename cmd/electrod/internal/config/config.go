// Package config reads electrod's settings. Each is a key in the file, a
// variable and a flag; a flag beats a variable, which beats the file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// Config is every setting, checked, with defaults filled in.
type Config struct {
	Network *chain.Network
	DataDir string
	Memory  size.Bytes
	Banner  string

	Node struct {
		URL                          string
		CookieFile                   string
		User, Password, PasswordFile string
		ZMQ                          string
		Timeout                      time.Duration
	}
	Listen struct {
		TCP, TLS, WS, WSS, HTTP string
		Drain                   time.Duration
	}
	HTTP struct {
		AllowedHosts           []string
		Password, PasswordFile string
	}
	TLS   struct{ CertFile, KeyFile string }
	Index struct {
		UndoBlocks, BackgroundJobs int
		FilterPolicy               string
		FilterMemory, FoldRate     size.Bytes
		FoldShare                  float64
	}
	Limits struct {
		MaxLine, MaxReply                           size.Bytes
		MaxBatch, MaxSubscriptions                  int
		MaxConnections, MaxConnectionsPerAddress    int
		HandshakeTimeout, IdleTimeout, WriteTimeout time.Duration
		WorkShare                                   float64
		WorkBurst                                   time.Duration
		Trusted, Proxies                            []netip.Prefix
	}
	Log struct {
		Level  slog.Level
		Format string
	}

	// Warnings are about input that was ignored.
	Warnings []string
}

// MinMemory is the least in which electrod can work.
const MinMemory = 64 * size.MiB

// Setting is one key.
type Setting struct {
	Key     string
	Default string // "" if there is none, or if it depends on other settings
	Help    string
	parse   parser
}

// Settings lists every key, bound to c's fields.
func (c *Config) Settings() []Setting {
	l := &c.Limits
	return []Setting{
		{"network", "mainnet", "mainnet, testnet3, testnet4, signet or regtest", trimmed(into(&c.Network, chain.NetworkNamed))},
		{"data_dir", "", "where the index is kept (default: ~/.local/share/electrod/NETWORK)", path(&c.DataDir)},
		{"memory", "1GiB", "memory for the whole process, RocksDB included", sizeValue(&c.Memory, MinMemory)},
		{"banner", "", "text that wallets show (default: the version and network)", verbatim(&c.Banner)},

		{"node.url", "", "the node's RPC address (default: the network's port on this machine)", trimmed(into(&c.Node.URL, nodeURL))},
		{"node.cookie_file", "", "the node's .cookie (default: looked for in the usual places)", path(&c.Node.CookieFile)},
		{"node.user", "", "RPC user, in place of the cookie", trimmed(verbatim(&c.Node.User))},
		{"node.password", "", "RPC password", verbatim(&c.Node.Password)},
		{"node.password_file", "", "a file that holds the RPC password", path(&c.Node.PasswordFile)},
		{"node.zmq", "", "the node's ZMQ address (default: asked of the node)", trimmed(into(&c.Node.ZMQ, zmqAddress))},
		{"node.timeout", "30s", "how long the node may stay silent during a request", duration(&c.Node.Timeout)},

		{"listen.tcp", "127.0.0.1:50001", `Electrum protocol in plain text; "" turns it off`, listen(&c.Listen.TCP)},
		{"listen.tls", "127.0.0.1:50002", `Electrum protocol over TLS; "" turns it off`, listen(&c.Listen.TLS)},
		{"listen.ws", "", "Electrum protocol over WebSocket", listen(&c.Listen.WS)},
		{"listen.wss", "", "Electrum protocol over WebSocket and TLS", listen(&c.Listen.WSS)},
		{"listen.http", "127.0.0.1:50080", `HTTP; "" turns it off`, listen(&c.Listen.HTTP)},
		{"listen.drain", "", "how long to go on serving after SIGTERM, while /readyz fails (default: not at all)", optional(duration(&c.Listen.Drain))},

		{"http.allowed_hosts", "", "names by which HTTP may be reached, besides localhost and IP addresses", into(&c.HTTP.AllowedHosts, hostNames)},
		{"http.password", "", "password for HTTP, with any user name (default: none)", verbatim(&c.HTTP.Password)},
		{"http.password_file", "", "a file that holds the HTTP password", path(&c.HTTP.PasswordFile)},

		{"tls.cert_file", "", "certificate chain in PEM (default: self-signed, kept in data_dir)", path(&c.TLS.CertFile)},
		{"tls.key_file", "", "the certificate's key in PEM", path(&c.TLS.KeyFile)},

		{"index.undo_blocks", "100", "how many blocks can be rolled back without asking the node", count(&c.Index.UndoBlocks, 0)},
		{"index.background_jobs", "1", "RocksDB flushes and compactions at once", count(&c.Index.BackgroundJobs, 1)},
		{"index.filter_policy", "elastic", "how the filters share their memory: elastic, static (evenly) or off", oneOf(&c.Index.FilterPolicy, "elastic", "static", "off")},
		{"index.filter_memory", "", "the filters' part of memory (default: an eighth)", optional(sizeValue(&c.Index.FilterMemory, size.KiB))},
		{"index.fold_share", "0.01", "fold new blocks into the packed index once they hold this share of its transactions", trimmed(into(&c.Index.FoldShare, positiveNumber))},
		{"index.fold_rate", "8MiB", "what a fold may read and write each second while serving", sizeValue(&c.Index.FoldRate, size.KiB)},

		{"limits.max_line", "10MiB", "longest request or batch", sizeValue(&l.MaxLine, size.KiB)},
		{"limits.max_batch", "50000", "most requests in a batch", count(&l.MaxBatch, 1)},
		{"limits.max_reply", "160MiB", "longest reply to a request or batch", sizeValue(&l.MaxReply, size.KiB)},
		{"limits.max_subscriptions", "200000", "most scripts that a connection can subscribe to", count(&l.MaxSubscriptions, 1)},
		{"limits.max_connections", "12000", "connections in all, beyond which only trusted ones are let in", count(&l.MaxConnections, 1)},
		{"limits.max_connections_per_address", "100", "connections from one untrusted address or IPv6 /64", count(&l.MaxConnectionsPerAddress, 1)},
		{"limits.handshake_timeout", "30s", "time to finish a TLS or WebSocket handshake", duration(&l.HandshakeTimeout)},
		{"limits.idle_timeout", "30m", "time without a request before a client is dropped", duration(&l.IdleTimeout)},
		{"limits.write_timeout", "1m", "time without reading its replies before a client is dropped", duration(&l.WriteTimeout)},
		{"limits.work_share", "0.25", "seconds of work that an untrusted address earns each second", trimmed(into(&l.WorkShare, positiveNumber))},
		{"limits.work_burst", "2m", "work that an untrusted address can save up", duration(&l.WorkBurst)},
		{"limits.trusted", "127.0.0.0/8,::1", "networks exempt from the connection and work quotas", into(&l.Trusted, networks)},
		{"limits.proxies", "", "networks whose Electrum connections start with a PROXY header", into(&l.Proxies, networks)},

		{"log.level", "info", "debug, info, warn or error", trimmed(into(&c.Log.Level, logLevel))},
		{"log.format", "text", "text or json", oneOf(&c.Log.Format, "text", "json")},
	}
}

// finish fills in the defaults that depend on other settings, and checks them against each other.
func (c *Config) finish() error {
	if c.DataDir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return errors.New("there is no home directory to keep the index in; set data_dir")
		}
		c.DataDir = filepath.Join(home, ".local", "share", "electrod", c.Network.Name)
	}
	if c.Index.FilterMemory == 0 {
		c.Index.FilterMemory = c.Memory / 8
	} else if c.Index.FilterMemory > (c.Memory-MinMemory/2)/2 {
		return fmt.Errorf("index.filter_memory is part of memory, and can be at most %s of %s; lower it, or raise memory", (c.Memory-MinMemory/2)/2, c.Memory)
	}
	if (c.TLS.CertFile == "") != (c.TLS.KeyFile == "") {
		return errors.New("set both tls.cert_file and tls.key_file, or neither")
	}
	return cmp.Or(readPassword("http", &c.HTTP.Password, c.HTTP.PasswordFile), c.finishNode())
}

func (c *Config) finishNode() error {
	n := &c.Node
	if n.URL == "" {
		n.URL = "http://127.0.0.1"
	}
	u, err := url.Parse(n.URL)
	if err != nil {
		return err
	}
	if u.Port() == "" && u.Scheme == "http" {
		u.Host = fmt.Sprintf("%s:%d", u.Host, c.Network.RPCPort)
	}
	if password, _ := u.User.Password(); u.User != nil && n.User == "" {
		n.User, n.Password = u.User.Username(), password
	}
	u.User = nil // the URL appears in logs
	n.URL = u.String()

	if err := readPassword("node", &n.Password, n.PasswordFile); err != nil {
		return err
	}
	if (n.User == "") != (n.Password == "") {
		return errors.New("set both node.user and node.password, or neither to use the node's cookie")
	}
	return nil
}

// CookieFiles lists where the node's cookie may be, best first.
func (c *Config) CookieFiles() []string {
	if c.Node.CookieFile != "" {
		return []string{c.Node.CookieFile}
	}
	var dirs []string
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".bitcoin"), filepath.Join(home, "snap/bitcoin-core/common/.bitcoin"))
	}
	var files []string
	for _, dir := range append(dirs, "/var/lib/bitcoind") {
		files = append(files, filepath.Join(dir, c.Network.Subdir, ".cookie"))
	}
	return files
}
