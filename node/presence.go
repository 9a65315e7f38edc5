package node

import (
	"sync"
	"sync/atomic"
	"time"
)

// presence notices that the node has been away. It may come back with other settings, or as another node.
type presence struct {
	away    atomic.Bool
	returns atomic.Int64

	mu        sync.Mutex
	listeners []func()
}

// OnReturn has listener called at the node's first answer after it was down, silent or starting, or changed its
// cookie. It is called from within that request, so it must be quick, and must not call the node.
func (c *Client) OnReturn(listener func()) {
	c.conn.presence.mu.Lock()
	defer c.conn.presence.mu.Unlock()
	c.conn.presence.listeners = append(c.conn.presence.listeners, listener)
}

func (p *presence) left() { p.away.Store(true) }

func (p *presence) answered() {
	if !p.away.CompareAndSwap(true, false) {
		return
	}
	p.returns.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.listeners {
		listener()
	}
}

// stamp dates something that the node has just said.
type stamp struct {
	at      time.Time
	returns int64
}

func (p *presence) stamp() *stamp { return &stamp{time.Now(), p.returns.Load()} }

// factsLife bounds how long what the node has said is believed. A running node can prune or finish an index, and one
// behind a proxy can be replaced without a gap.
const factsLife = time.Minute

// holds reports whether the node has been there since the stamp, which may be nil, and that is younger than life.
func (p *presence) holds(s *stamp, life time.Duration) bool {
	return s != nil && !p.away.Load() && s.returns == p.returns.Load() && time.Since(s.at) < life
}
