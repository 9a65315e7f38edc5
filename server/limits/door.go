package limits

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"electrod/internal/status"
)

// door knows who is in, and who is banned.
type door struct {
	mu      sync.Mutex
	lastID  status.ClientID
	clients map[*Client]struct{}
	bans    []status.Ban
}

// enter gives a client its ID, unless it is banned.
func (d *door) enter(c *Client) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isBannedLocked(c.IP()) {
		return false
	}
	if d.clients == nil {
		d.clients = map[*Client]struct{}{}
	}
	d.lastID++
	c.id = d.lastID
	d.clients[c] = struct{}{}
	return true
}

func (d *door) leave(c *Client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.clients, c)
}

func (d *door) isBannedLocked(ip netip.Addr) bool {
	applies := func(ban status.Ban) bool { return ban.Network.Contains(ip) && !ban.IsOver(time.Now()) }
	return slices.ContainsFunc(d.bans, applies)
}

func (d *door) dropLocked(chosen func(*Client) bool) (dropped int) {
	for c := range d.clients {
		if chosen(c) && !c.Dropped() {
			c.Drop()
			dropped++
		}
	}
	return dropped
}

// Kick drops the chosen clients, and says how many they were.
func (l *Limiter) Kick(chosen func(*Client) bool) int {
	l.door.mu.Lock()
	defer l.door.mu.Unlock()
	return l.door.dropLocked(chosen)
}

// SetBans replaces the bans, and says how many clients they have dropped. They hold for trusted clients too.
func (l *Limiter) SetBans(bans []status.Ban) int {
	l.door.mu.Lock()
	defer l.door.mu.Unlock()
	l.door.bans = bans
	return l.door.dropLocked(func(c *Client) bool { return l.door.isBannedLocked(c.IP()) })
}
