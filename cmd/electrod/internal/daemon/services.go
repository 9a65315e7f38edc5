package daemon

import (
	"context"
	"net"
	"sync"

	"electrod/electrum"
	"electrod/server/web"
	"electrod/server/web/esplora"
	"electrod/sync/backend"
	"electrod/sync/live"
)

// services answer wallets, whichever port they come by.
type services struct {
	backend  *backend.Backend
	electrum *electrum.Service
}

func (d *Daemon) newServices() *services {
	wallets := backend.New(d.node, d.txs)
	return &services{wallets, d.newService(wallets)}
}

// attachFollower gives the services what exists only once the first sync is over.
func (d *Daemon) attachFollower(ctx context.Context, tasks *sync.WaitGroup, s *services, follower *live.Follower) {
	s.backend.Attach(follower, d.mempoolDB)
	tasks.Go(func() { _, _ = s.backend.RelayFees(ctx) }) // to have an answer should the node go away
}

func (d *Daemon) newService(wallets *backend.Backend) *electrum.Service {
	c := d.config
	return electrum.NewService(electrum.Config{
		Network: c.Network, Version: d.version, Banner: c.Banner, Feed: &d.feed, Backend: wallets, Progress: &d.progress,
		Limits: electrum.Limits{Batch: c.Limits.MaxBatch, Reply: c.Limits.MaxReply, Subscriptions: c.Limits.MaxSubscriptions},
		Cache:  d.plan.answerCache, Log: d.log,
	})
}

func (d *Daemon) webConfig(s *services) web.Config {
	c := d.config
	own, _, _ := net.SplitHostPort(c.Listen.HTTP)
	return web.Config{
		Ready: d.ready, Status: d.status, Metrics: d.metrics, Log: d.log,
		API:       &esplora.API{Service: s.electrum, Blocks: s.backend, MaxBody: c.Limits.MaxLine},
		Access:    web.Access{Hosts: append([]string{own}, c.HTTP.AllowedHosts...), Password: c.HTTP.Password},
		Handshake: c.Limits.HandshakeTimeout, Idle: c.Limits.IdleTimeout, Write: c.Limits.WriteTimeout,
	}
}
