// Package config reads electrod's settings. Each is a key in the file, a
// variable and a flag; a flag beats a variable, which beats the file.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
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
		NodeAccess
		BlocksDir    string // see BlocksDirs
		Timeout      time.Duration
		OfflineAfter time.Duration // 0 if it is off
	}
	Fallbacks []NodeAccess
	Pruning   struct {
		Manage   bool
		Fetch    Fetch
		FetchFor Audience
		Peers    []string
	}
	Listen struct {
		TCP, TLS, WS, WSS, HTTP []Listener
		Public                  []string // see PublicNames
		Drain                   time.Duration
	}
	Broadcast struct {
		MaxBurn        chain.Amount
		PublicPackages bool
	}
	Discovery struct {
		Enabled, Announce bool
		Seeds             []string
		TorProxy          string
	}
	HTTP struct {
		AllowedHosts, AllowedOrigins []string
		OpenAPI                      bool
		Password, PasswordFile       string
	}
	TLS   struct{ CertFile, KeyFile string }
	Index struct {
		UndoBlocks, BackgroundJobs int
		FilterPolicy               string
		FilterMemory, FoldRate     size.Bytes
		TxCache                    size.Bytes // 0 if it is off
		FoldShare                  float64
		SilentPayments             bool
		SilentPaymentsFor          Audience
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

	// Warnings are about input that was ignored, or that looks like a slip.
	Warnings []string

	file           string              // that was read, if it had any setting
	digests        map[string][32]byte // of each key as it was given, which may be a password
	blocksDirGiven bool                // if only as ""
	firstFallback  NodeAccess          // which flags and variables can also set
}

// MinMemory is the least in which electrod can work.
const MinMemory = 64 * size.MiB

// finish fills in the defaults that depend on other settings, and checks them against each other.
func (c *Config) finish() error {
	if c.DataDir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return errors.New("there is no home directory to keep the index in; set data_dir")
		}
		c.DataDir = filepath.Join(home, ".local", "share", "electrod", c.Network.Name)
	}
	most := (c.Memory - MinMemory/2) / 2
	if c.Index.FilterMemory > most {
		const cure = "lower it, or raise memory"
		return fmt.Errorf("index.filter_memory is part of memory, and can be at most %s of %s; %s", most, c.Memory, cure)
	}
	if c.Index.FilterMemory == 0 {
		c.Index.FilterMemory = c.Memory / 8
	}
	if (c.TLS.CertFile == "") != (c.TLS.KeyFile == "") {
		return errors.New("set both tls.cert_file and tls.key_file, or neither")
	}
	if err := readPassword("http", &c.HTTP.Password, c.HTTP.PasswordFile); err != nil {
		return err
	}
	odd := oddity(c.HTTP.Password)
	if odd != "" { // a browser that is refused can be told nothing
		c.warn("http.password %s", odd)
	}
	info, err := os.Stat(c.Banner)
	if err == nil && info.Mode().IsRegular() {
		c.warn("banner is the text that wallets show, so they will see this file's name and not what it holds")
	}
	if err := c.finishNodes(); err != nil {
		return err
	}
	c.finishPruning()
	c.checkOnion()
	return c.finishDiscovery()
}

// CookieFiles lists where the node's cookie may be, best first.
func (c *Config) CookieFiles() []string {
	if c.Node.CookieFile != "" {
		return []string{c.Node.CookieFile}
	}
	var dirs []string
	home, err := os.UserHomeDir()
	if err == nil {
		dirs = append(dirs, filepath.Join(home, ".bitcoin"), filepath.Join(home, "snap/bitcoin-core/common/.bitcoin"))
	}
	dirs = append(dirs, "/var/lib/bitcoind")
	var files []string
	for _, dir := range dirs {
		for _, own := range c.networkDirs(dir) {
			files = append(files, filepath.Join(own, ".cookie"))
		}
	}
	return files
}

// networkDirs lists where under its data directory the node may keep the network's files.
func (c *Config) networkDirs(dataDir string) []string {
	dirs := []string{filepath.Join(dataDir, c.Network.Subdir)}
	if c.Network != chain.Signet {
		return dirs
	}
	custom, _ := fs.Glob(os.DirFS(dataDir), "signet_*") // after Core 31, named by their magic
	for _, name := range custom {
		dirs = append(dirs, filepath.Join(dataDir, name))
	}
	return dirs
}
