package config

import (
	"slices"

	"electrod/fetch/txcache"
	"electrod/internal/chain"
	"electrod/internal/size"
)

// Setting is one key.
type Setting struct {
	Key      string
	Default  string // "" if there is none, or if it depends on other settings
	Help     string
	parse    parser
	isSwitch bool // its flag alone means true
	isList   bool // its flag may be repeated
}

// Settings lists every key, bound to c's fields.
func (c *Config) Settings() []Setting {
	return slices.Concat(
		c.generalSettings(),
		c.nodeSettings(),
		c.firstFallback.fallbackSettings(),
		c.pruningSettings(),
		c.listenSettings(),
		c.broadcastSettings(),
		c.discoverySettings(),
		c.httpSettings(),
		c.tlsSettings(),
		c.indexSettings(),
		c.limitsSettings(),
		c.logSettings(),
	)
}

func (c *Config) generalSettings() []Setting {
	return []Setting{
		{Key: "network", Default: "mainnet", parse: trimmed(into(&c.Network, chain.NetworkNamed)),
			Help: "mainnet, testnet3, testnet4, signet or regtest"},
		{Key: "data_dir", parse: path(&c.DataDir),
			Help: "where the index is kept (default: ~/.local/share/electrod/NETWORK)"},
		{Key: "memory", Default: "1GiB", parse: sizeValue(&c.Memory, MinMemory),
			Help: "memory for the whole process, RocksDB included"},
		{Key: "banner", parse: verbatim(&c.Banner),
			Help: "text that wallets show (default: the version and network)"},
	}
}

func (c *Config) nodeSettings() []Setting {
	return []Setting{
		{Key: "node.url", parse: trimmed(into(&c.Node.URL, nodeURL)),
			Help: "the node's RPC address (default: the network's port on this machine)"},
		{Key: "node.cookie_file", parse: path(&c.Node.CookieFile),
			Help: "the node's .cookie (default: looked for in the usual places)"},
		{Key: "node.user", parse: trimmed(verbatim(&c.Node.User)),
			Help: "RPC user, in place of the cookie"},
		{Key: "node.password", parse: password(&c.Node.Password),
			Help: "RPC password"},
		{Key: "node.password_file", parse: path(&c.Node.PasswordFile),
			Help: "a file that holds the RPC password"},
		{Key: "node.blocks_dir", parse: path(&c.Node.BlocksDir),
			Help: `where the node's blk*.dat files are, to read them directly; "" never does (default: beside the cookie)`},
		{Key: "node.zmq", parse: trimmed(into(&c.Node.ZMQ, zmqAddress)),
			Help: "the node's ZMQ address (default: asked of the node)"},
		{Key: "node.timeout", Default: "30s", parse: duration(&c.Node.Timeout),
			Help: "how long the node may stay silent during a request"},
		{Key: "node.offline_after", Default: "2m", parse: durationOrOff(&c.Node.OfflineAfter),
			Help: "how long wallets are served while the node is away or has no peers; off is for ever"},
	}
}

func (c *Config) listenSettings() []Setting {
	return []Setting{
		{Key: "listen.tcp", Default: "127.0.0.1:50001", parse: listeners(&c.Listen.TCP), isList: true,
			Help: `Electrum protocol in plain text; "" turns it off`},
		{Key: "listen.tls", Default: "127.0.0.1:50002", parse: listeners(&c.Listen.TLS), isList: true,
			Help: `Electrum protocol over TLS; "" turns it off`},
		{Key: "listen.ws", parse: listeners(&c.Listen.WS), isList: true,
			Help: "Electrum protocol over WebSocket"},
		{Key: "listen.wss", parse: listeners(&c.Listen.WSS), isList: true,
			Help: "Electrum protocol over WebSocket and TLS"},
		{Key: "listen.http", Default: "127.0.0.1:50080", parse: listeners(&c.Listen.HTTP), isList: true,
			Help: `HTTP; "" turns it off`},
		{Key: "listen.public", parse: into(&c.Listen.Public, publicNames), isList: true,
			Help: "names by which wallets reach this server, for the dashboard and peers, such as example.onion:50001:t"},
		{Key: "listen.drain", parse: optional(duration(&c.Listen.Drain)),
			Help: "how long to go on serving after SIGTERM, while /readyz fails (default: not at all)"},
	}
}

func (c *Config) broadcastSettings() []Setting {
	b := &c.Broadcast
	return []Setting{
		{Key: "broadcast.max_burn", Default: "10000", parse: trimmed(into(&b.MaxBurn, satoshis)),
			Help: "most satoshis that a transaction may pay to outputs that can never be spent, such as OP_RETURN"},
		{Key: "broadcast.public_packages", Default: "false", parse: trimmed(into(&b.PublicPackages, boolean)),
			isSwitch: true,
			Help:     "relay packages although the node may have privatebroadcast on, which does not cover them"},
	}
}

func (c *Config) httpSettings() []Setting {
	return []Setting{
		{Key: "http.allowed_hosts", parse: into(&c.HTTP.AllowedHosts, hostNames), isList: true,
			Help: "names by which HTTP may be reached, besides localhost and IP addresses; * allows any"},
		{Key: "http.allowed_origins", parse: into(&c.HTTP.AllowedOrigins, origins), isList: true,
			Help: "web sites whose pages may use /api and the WebSocket ports, such as https://wallet.example; * for any"},
		{Key: "http.open_api", Default: "false", parse: trimmed(into(&c.HTTP.OpenAPI, boolean)), isSwitch: true,
			Help: "let /api be used without http.password, which then locks only the rest"},
		{Key: "http.password", parse: password(&c.HTTP.Password),
			Help: "password for HTTP, with any user name (default: none)"},
		{Key: "http.password_file", parse: path(&c.HTTP.PasswordFile),
			Help: "a file that holds the HTTP password"},
	}
}

func (c *Config) tlsSettings() []Setting {
	return []Setting{
		{Key: "tls.cert_file", parse: path(&c.TLS.CertFile),
			Help: "certificate chain in PEM (default: self-signed, kept in data_dir)"},
		{Key: "tls.key_file", parse: path(&c.TLS.KeyFile),
			Help: "the certificate's key in PEM"},
	}
}

func (c *Config) indexSettings() []Setting {
	return []Setting{
		{Key: "index.undo_blocks", Default: "100", parse: count(&c.Index.UndoBlocks, 0),
			Help: "how many blocks can be rolled back without asking the node"},
		{Key: "index.background_jobs", Default: "1", parse: count(&c.Index.BackgroundJobs, 1),
			Help: "RocksDB flushes and compactions at once; it always allows one of each, so 1 is the same as 2"},
		{Key: "index.filter_policy", Default: "elastic", parse: oneOf(&c.Index.FilterPolicy, "elastic", "static", "off"),
			Help: "how the filters share their memory: elastic, static (evenly) or off"},
		{Key: "index.filter_memory", parse: optional(sizeValue(&c.Index.FilterMemory, size.KiB)),
			Help: "the filters' part of memory (default: an eighth)"},
		{Key: "index.fold_share", Default: "0.01", parse: trimmed(into(&c.Index.FoldShare, positiveNumber)),
			Help: "fold the recent blocks once they hold this share of the index's other transactions"},
		{Key: "index.fold_rate", Default: "8MiB", parse: sizeValue(&c.Index.FoldRate, size.KiB),
			Help: "what a fold or a merge may read and write each second while serving"},
		{Key: "index.tx_cache", Default: "128MiB", parse: sizeOrOff(&c.Index.TxCache, txcache.MinSize),
			Help: "disk for trusted wallets' transactions, which shows whose they are; off saves none, even from pruning"},
		{Key: "index.silent_payments", Default: "false", isSwitch: true,
			parse: trimmed(into(&c.Index.SilentPayments, boolean)),
			Help:  "build the index for silent payments, and scan it for wallets"},
		{Key: "index.silent_payments_for", Default: "trusted",
			parse: oneOf(&c.Index.SilentPaymentsFor, TrustedClients, Everyone),
			Help:  "which clients may scan: trusted or everyone"},
	}
}

func (c *Config) limitsSettings() []Setting {
	l := &c.Limits
	return []Setting{
		{Key: "limits.max_line", Default: "10MiB", parse: sizeValue(&l.MaxLine, size.KiB),
			Help: "longest request or batch"},
		{Key: "limits.max_batch", Default: "50000", parse: count(&l.MaxBatch, 1),
			Help: "most requests in a batch"},
		{Key: "limits.max_reply", Default: "160MiB", parse: sizeValue(&l.MaxReply, size.KiB),
			Help: "longest reply to a request or batch"},
		{Key: "limits.max_subscriptions", Default: "200000", parse: count(&l.MaxSubscriptions, 1),
			Help: "most scripts that a connection can subscribe to"},
		{Key: "limits.max_connections", Default: "12000", parse: count(&l.MaxConnections, 1),
			Help: "connections in all, beyond which only trusted ones are let in"},
		{Key: "limits.max_connections_per_address", Default: "100", parse: count(&l.MaxConnectionsPerAddress, 1),
			Help: "connections from one untrusted address or IPv6 /64"},
		{Key: "limits.handshake_timeout", Default: "30s", parse: duration(&l.HandshakeTimeout),
			Help: "time to finish a TLS or WebSocket handshake"},
		{Key: "limits.idle_timeout", Default: "30m", parse: duration(&l.IdleTimeout),
			Help: "time without a request before a client is dropped"},
		{Key: "limits.write_timeout", Default: "1m", parse: duration(&l.WriteTimeout),
			Help: "time without reading its replies before a client is dropped"},
		{Key: "limits.work_share", Default: "0.25", parse: trimmed(into(&l.WorkShare, positiveNumber)),
			Help: "seconds of work that an untrusted address earns each second"},
		{Key: "limits.work_burst", Default: "2m", parse: duration(&l.WorkBurst),
			Help: "work that an untrusted address can save up"},
		{Key: "limits.trusted", Default: "127.0.0.0/8,::1", parse: into(&l.Trusted, Networks), isList: true,
			Help: "networks of your own wallets, which have no quotas, and whose transactions are saved"},
		{Key: "limits.proxies", parse: into(&l.Proxies, Networks), isList: true,
			Help: "proxies that name their clients: by a PROXY header for Electrum, and X-Forwarded-For for HTTP"},
	}
}

func (c *Config) logSettings() []Setting {
	return []Setting{
		{Key: "log.level", Default: "info", parse: trimmed(into(&c.Log.Level, logLevel)),
			Help: "debug, info, warn or error"},
		{Key: "log.format", Default: "text", parse: oneOf(&c.Log.Format, "text", "json"),
			Help: "text or json"},
	}
}
