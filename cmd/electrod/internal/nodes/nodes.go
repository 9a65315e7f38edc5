// Package nodes sets up the nodes and the other sources of blocks from the settings, and connects to them.
package nodes

import (
	"log/slog"
	"sync/atomic"

	"electrod/cmd/electrod/internal/config"
	"electrod/fetch"
	"electrod/fetch/blockfiles"
	"electrod/fetch/peers"
	"electrod/fetch/through"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node"
	"electrod/node/pool"
)

// Index is what a Set asks of the index.
type Index struct {
	Anchor   func() (pool.Anchor, error)
	HeightOf func(chain.BlockHash) (chain.Height, error)
}

// Set is the nodes of the settings, and the other sources of blocks.
type Set struct {
	Client   *node.Client // of the node in use
	Fetcher  *fetch.Fetcher
	Monitor  *node.Monitor
	Failover *pool.Failover
	Peers    *peers.Pool // nil unless pruned blocks are fetched from them

	config     *config.Config
	anchor     func() (pool.Anchor, error)
	log        *slog.Logger
	through    *through.Downloader // nil unless pruned blocks are fetched through the node
	blockFiles atomic.Pointer[blockfiles.Files]
}

// New dials nobody. blockCache is the memory for whole blocks.
func New(c *config.Config, index Index, blockCache size.Bytes, log *slog.Logger) *Set {
	options := Options(c)
	s := &Set{config: c, anchor: index.Anchor, log: log}
	s.Client = node.New(options[0], options[1:]...)
	s.Failover = pool.NewFailover(s.Client, index.Anchor, log)
	s.Monitor = node.NewMonitor(log)

	fetching := fetch.Config{
		Node: s.Client, Memory: blockCache, ForStrangers: c.Pruning.FetchFor == config.Everyone,
		HeightOf: index.HeightOf, Log: log,
	}
	switch c.Pruning.Fetch {
	case config.FetchThroughNode:
		s.through = through.New(s.Client)
		fetching.Downloader = s.through
	case config.FetchFromPeers:
		first := s.Client.Nodes()[0] // whose proxy counts, whichever node is in use
		s.Peers = peers.NewPool(peers.Options{Node: first, Addresses: c.Pruning.Peers, Log: log})
		fetching.Downloader = s.Peers
	}
	s.Fetcher = fetch.New(fetching)
	return s
}

// Close ends every call and download.
func (s *Set) Close() {
	s.Fetcher.Close()
	s.Client.Close()
	if s.through != nil {
		s.through.Close()
	}
	if s.Peers != nil {
		s.Peers.Close()
	}
	if files := s.BlockFiles(); files != nil {
		files.Close()
	}
}

// Options has the first node, and then the fallbacks.
func Options(c *config.Config) []node.Options {
	options := func(n config.NodeAccess) node.Options {
		return node.Options{
			URL: n.URL, Network: c.Network, Timeout: c.Node.Timeout, User: n.User, Password: n.Password, ZMQ: n.ZMQ,
		}
	}
	first := options(c.Node.NodeAccess)
	first.CookieFiles = c.CookieFiles()
	nodes := []node.Options{first}
	for _, n := range c.Fallbacks {
		fallback := options(n)
		fallback.CookieFiles = []string{n.CookieFile}
		fallback.Fallback = true
		nodes = append(nodes, fallback)
	}
	return nodes
}
