package limits

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"electrod/internal/status"
)

// registry knows which clients are connected, and which addresses are banned.
type registry struct {
	mu      sync.Mutex
	lastID  status.ClientID
	clients map[*Client]struct{}
	bans    []status.Ban
}

// enter gives a client its ID, unless it is banned.
func (r *registry) enter(c *Client) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isBannedLocked(c.IP()) {
		return false
	}
	if r.clients == nil {
		r.clients = map[*Client]struct{}{}
	}
	r.lastID++
	c.id = r.lastID
	r.clients[c] = struct{}{}
	return true
}

func (r *registry) leave(c *Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.clients, c)
}

func (r *registry) isBannedLocked(ip netip.Addr) bool {
	applies := func(ban status.Ban) bool { return ban.Network.Contains(ip) && !ban.IsOver(time.Now()) }
	return slices.ContainsFunc(r.bans, applies)
}

func (r *registry) dropLocked(chosen func(*Client) bool) (dropped int) {
	for c := range r.clients {
		if chosen(c) && !c.Dropped() {
			c.Drop()
			dropped++
		}
	}
	return dropped
}

// Kick drops the chosen clients, and says how many they were.
func (l *Limiter) Kick(chosen func(*Client) bool) int {
	l.registry.mu.Lock()
	defer l.registry.mu.Unlock()
	return l.registry.dropLocked(chosen)
}

// SetBans replaces the bans, and says how many clients they have dropped. They hold for trusted clients too.
func (l *Limiter) SetBans(bans []status.Ban) int {
	l.registry.mu.Lock()
	defer l.registry.mu.Unlock()
	l.registry.bans = bans
	return l.registry.dropLocked(func(c *Client) bool { return l.registry.isBannedLocked(c.IP()) })
}
