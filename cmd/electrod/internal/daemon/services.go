package daemon

import (
	"context"
	"net"
	"slices"
	"sync"

	"electrod/cmd/electrod/internal/config"
	"electrod/electrum"
	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/hosts"
	"electrod/query"
	"electrod/server/discovery"
	"electrod/server/web"
	"electrod/server/web/esplora"
	"electrod/sync/live"
)

// services answer wallets, whichever port they come by.
type services struct {
	query    *query.Service
	electrum *electrum.Service
	peers    *discovery.Table // nil unless discovery is on
}

func (d *Daemon) newServices() *services {
	c := d.config()
	statusCache := d.plan.answerCache / 4
	queries := query.New(query.Config{
		Feed:     &d.feed,
		Node:     d.nodes.Client,
		Fetcher:  d.nodes.Fetcher,
		Progress: &d.progress,
		Cache:    d.plan.answerCache - statusCache,
		Relay:    query.RelayPolicy(c.Broadcast),
		Log:      d.log,

		Staleness:   d.verdict.Staleness,
		OnSubscribe: d.saved.noteSubscription,
		OnNodeFault: d.nodeWatcher.NoteFault,
		OnDamage:    d.reportDamage,
	})
	protocol := electrum.Config{
		Network: c.Network, Version: d.version, Query: queries, Scanners: scanners(c), Cache: statusCache,
		Scans: d.scans, Announces: c.Discovery.Announce,
	}
	s := &services{query: queries}
	if c.Discovery.Enabled {
		s.peers = d.newPeerTable(s)
		protocol.Peers = s.peers
	}
	s.electrum = electrum.NewService(protocol, protocolSettings(c))
	return s
}

func protocolSettings(c *config.Config) electrum.Settings {
	own, _ := hosts.Parse(c.PublicNames()...) // they have been checked
	return electrum.Settings{
		Banner: c.Banner,
		Hosts:  own,
		Limits: electrum.Limits{Batch: c.Limits.MaxBatch, Reply: c.Limits.MaxReply, Subscriptions: c.Limits.MaxSubscriptions},
	}
}

func (d *Daemon) newPeerTable(s *services) *discovery.Table {
	c := &d.config().Discovery
	seeds, _ := hosts.Parse(c.Seeds...) // they have been checked
	return discovery.New(discovery.Config{
		Genesis:    d.config().Network.GenesisHash(),
		Seeds:      seeds,
		UsualPorts: usualPorts(d.config().Network),
		Announce:   c.Announce,
		Onions:     c.TorProxy != "",
		Internet:   d.internet,
		Chain:      ownChain{d, s.query},
		Features:   func() map[string]any { return s.electrum.Features() },
		Log:        d.log,
	})
}

// usualPorts are what a letter alone means in a list of peers.
func usualPorts(network *chain.Network) hosts.Ports {
	if network == chain.Mainnet {
		return hosts.Ports{TCP: 50001, TLS: 50002}
	}
	return hosts.Ports{TCP: 51001, TLS: 51002}
}

// ownChain implements discovery.Chain.
type ownChain struct {
	daemon *Daemon
	query  *query.Service
}

func (o ownChain) Height() (chain.Height, error) {
	return o.daemon.nodes.IndexedHeight(), o.daemon.ready()
}

func (o ownChain) Header(height chain.Height) (chain.Header, error) {
	v := o.query.AcquireUnmetered(caller.Caller{})
	defer v.Release()
	if err := v.NeedIndex(); err != nil {
		return chain.Header{}, err
	}
	return v.Header(height)
}

// attachFollower gives the services what exists only once the first sync is over.
func (d *Daemon) attachFollower(ctx context.Context, tasks *sync.WaitGroup, s *services, follower *live.Follower) {
	s.query.Attach(follower, d.mempoolDB)
	tasks.Go(func() {
		v := s.query.AcquireUnmetered(caller.Indexer)
		defer v.Release()
		_, _ = v.Relay().RelayFees(ctx) // to have an answer should the node go away
	})
	if s.peers != nil {
		tasks.Go(func() { s.peers.Run(ctx) })
	}
}

func (d *Daemon) webConfig(c *config.Config, s *services) web.Config {
	access := web.Access{
		Hosts:    slices.Clone(c.HTTP.AllowedHosts),
		Password: c.HTTP.Password,
		OpenAPI:  c.HTTP.OpenAPI,
		Origins:  c.HTTP.AllowedOrigins,
		Trusted:  c.Limits.Trusted,
		Proxies:  c.Limits.Proxies,
	}
	for _, l := range d.config().Listen.HTTP {
		ownHost, _, _ := net.SplitHostPort(l.Address)
		access.Hosts = append(access.Hosts, ownHost)
	}
	api := &esplora.API{Query: s.query, Network: c.Network, MaxBody: c.Limits.MaxLine, MaxReply: c.Limits.MaxReply}
	return web.Config{
		Ready:     d.ready,
		Status:    d.reporter().status,
		Metrics:   d.metrics,
		API:       api,
		Access:    access,
		Handshake: c.Limits.HandshakeTimeout,
		Idle:      c.Limits.IdleTimeout,
		Write:     c.Limits.WriteTimeout,
		Log:       d.log,
	}
}
