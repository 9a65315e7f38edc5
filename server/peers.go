package server

import (
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"
)

// peer is one client address, or one IPv6 /64. It is remembered until its
// allowance is full again, so that reconnecting gains nothing.
type peer struct {
	trusted bool
	turn    chan struct{} // held while one of its sessions has a core

	// Guarded by peers.mu.
	conns     int
	allowance time.Duration // of work; negative when it has had more than its share
	updated   time.Time
}

type peers struct {
	limits *Limits

	mu    sync.Mutex
	byNet map[netip.Prefix]*peer
	conns int
	swept time.Time
}

// trustedSpare is how many descriptors strangers must leave for trusted clients.
const trustedSpare = 8

// admit counts a new connection, or says why not.
func (ps *peers) admit(remote net.Addr, now time.Time) (p *peer, refusal string) {
	addr := addressOf(remote)
	trusted := within(ps.limits.Trusted, addr)
	network := netip.PrefixFrom(addr, addr.BitLen())
	if addr.Is6() && !trusted {
		network = netip.PrefixFrom(addr, 64).Masked()
	}

	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.sweepLocked(now)
	if p = ps.byNet[network]; p == nil {
		p = &peer{trusted: trusted, turn: make(chan struct{}, 1), allowance: ps.limits.WorkBurst, updated: now}
	}
	switch {
	case ps.conns >= ps.limits.Descriptors, !trusted && ps.conns >= ps.limits.Descriptors-trustedSpare:
		return nil, "refusing clients to keep file descriptors for the index; raise the process's open-file limit"
	case trusted:
	case ps.conns >= ps.limits.Connections:
		return nil, "refusing clients: limits.max_connections is reached"
	case p.conns >= ps.limits.ConnectionsPerAddress:
		return nil, "refusing a client: limits.max_connections_per_address is reached"
	}
	ps.byNet[network] = p
	ps.conns++
	p.conns++
	return p, ""
}

func (ps *peers) leave(p *peer) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.conns--
	p.conns--
}

func (ps *peers) sweepLocked(now time.Time) {
	if ps.byNet == nil {
		ps.byNet = map[netip.Prefix]*peer{}
	}
	if now.Sub(ps.swept) > 10*time.Second {
		ps.swept = now
		maps.DeleteFunc(ps.byNet, func(_ netip.Prefix, p *peer) bool {
			ps.refillLocked(p, now)
			return p.conns == 0 && p.allowance == ps.limits.WorkBurst
		})
	}
}

func (ps *peers) refillLocked(p *peer, now time.Time) {
	if now.After(p.updated) {
		earned := time.Duration(float64(now.Sub(p.updated)) * ps.limits.WorkShare)
		p.allowance, p.updated = min(p.allowance+earned, ps.limits.WorkBurst), now
	}
}

// charge books work that was done for p, and returns how long p must wait for more.
func (ps *peers) charge(p *peer, work time.Duration, now time.Time) time.Duration {
	if p.trusted {
		return 0
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.refillLocked(p, now)
	p.allowance -= work
	return time.Duration(float64(max(0, -p.allowance)) / ps.limits.WorkShare)
}
