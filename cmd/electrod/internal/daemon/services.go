package daemon

import (
	"context"
	"net"
	"sync"

	"electrod/electrum"
	"electrod/query"
	"electrod/server/web"
	"electrod/server/web/esplora"
	"electrod/sync/live"
)

// services answer wallets, whichever port they come by.
type services struct {
	query    *query.Service
	electrum *electrum.Service
}

func (d *Daemon) newServices() *services {
	c := d.config
	statusCache := d.plan.answerCache / 4
	queries := query.New(query.Config{
		Feed:     &d.feed,
		Node:     d.node,
		Txs:      d.txs,
		Progress: &d.progress,
		Cache:    d.plan.answerCache - statusCache,
		Log:      d.log,

		OnNodeFault: d.noteNodeFault,
		OnDamage:    d.reportDamage,
	})
	protocol := electrum.NewService(electrum.Config{
		Network:  c.Network,
		Version:  d.version,
		Banner:   c.Banner,
		Query:    queries,
		Scanners: scanners(c),
		Limits: electrum.Limits{
			Batch:         c.Limits.MaxBatch,
			Reply:         c.Limits.MaxReply,
			Subscriptions: c.Limits.MaxSubscriptions,
		},
		Cache: statusCache,
	})
	return &services{queries, protocol}
}

// attachFollower gives the services what exists only once the first sync is over.
func (d *Daemon) attachFollower(ctx context.Context, tasks *sync.WaitGroup, s *services, follower *live.Follower) {
	s.query.Attach(follower, d.mempoolDB)
	tasks.Go(func() { s.query.RunKeeper(ctx) })
	tasks.Go(func() { _, _ = s.query.LoadRelayFees(ctx) }) // to have an answer should the node go away
}

func (d *Daemon) webConfig(s *services) web.Config {
	c := d.config
	ownHost, _, _ := net.SplitHostPort(c.Listen.HTTP)
	hosts := append([]string{ownHost}, c.HTTP.AllowedHosts...)
	api := &esplora.API{Query: s.query, Network: c.Network, MaxBody: c.Limits.MaxLine, MaxReply: c.Limits.MaxReply}
	return web.Config{
		Ready:     d.ready,
		Status:    d.status,
		Metrics:   d.metrics,
		API:       api,
		Access:    web.Access{Hosts: hosts, Password: c.HTTP.Password},
		Handshake: c.Limits.HandshakeTimeout,
		Idle:      c.Limits.IdleTimeout,
		Write:     c.Limits.WriteTimeout,
		Log:       d.log,
	}
}
