package server

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"electrod/electrum"
	"electrod/internal/size"
	"electrod/internal/status"
)

const (
	// mostNames bounds how many different names a summary has. Clients choose their own.
	mostNames = 20
	// mostListed bounds how many clients it lists.
	mostListed = 50
)

// roster holds the connections that have finished their handshake, and what each has said of itself.
type roster struct {
	mu        sync.Mutex
	greetings map[*conn]electrum.Greeting
}

func (r *roster) set(c *conn, greeting electrum.Greeting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.greetings == nil {
		r.greetings = map[*conn]electrum.Greeting{}
	}
	r.greetings[c] = greeting
}

func (r *roster) remove(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.greetings, c)
}

// Clients lists the Electrum connections, oldest first.
func (s *Server) Clients() []status.Client {
	s.roster.mu.Lock()
	greetings := maps.Clone(s.roster.greetings)
	s.roster.mu.Unlock()
	clients := make([]status.Client, 0, len(greetings))
	for c, greeting := range greetings {
		clients = append(clients, status.Client{
			ID: c.ID(), Address: c.IP(), Transport: c.transport, Trusted: c.Caller().Trusted,
			Wallet: greeting.Client, Protocol: greeting.Protocol,
			Seconds:       int64(time.Since(c.since).Seconds()),
			Subscriptions: int(c.subscriptions.Load()),
			Received:      size.Bytes(c.socket.bytesRead.Load()),
			Sent:          size.Bytes(c.socket.bytesWritten.Load()),
			Work:          c.Worked().Seconds(),
		})
	}
	slices.SortFunc(clients, func(a, b status.Client) int { return cmp.Compare(a.ID, b.ID) })
	return clients
}

// Summarise keeps the commonest names and the oldest clients, so the same ones show each time.
func Summarise(clients []status.Client) status.Clients {
	names := map[string]int{}
	for _, client := range clients {
		names[client.Wallet]++
	}
	delete(names, "")
	commonestFirst := func(a, b string) int { return cmp.Or(names[b]-names[a], cmp.Compare(a, b)) }
	ranked := slices.SortedFunc(maps.Keys(names), commonestFirst)
	for _, rare := range ranked[min(len(ranked), mostNames):] {
		delete(names, rare)
	}
	return status.Clients{Count: len(clients), Names: names, List: clients[:min(len(clients), mostListed)]}
}

// publish tells the roster what the worker has learnt.
func (c *conn) publish() {
	c.subscriptions.Store(int32(c.session.Subscriptions()))
	if c.greeted {
		return
	}
	greeting, greeted := c.session.Greeting()
	if greeted {
		c.greeted = true
		c.server.roster.set(c, greeting)
		c.server.log.Debug("a client has said who it is", "id", c.ID(), "wallet", greeting.Client,
			"protocol", greeting.Protocol)
	}
}

// DropAll closes every Electrum connection.
func (s *Server) DropAll() {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	for c := range s.roster.greetings {
		c.Drop()
	}
}
