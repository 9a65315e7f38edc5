package server

import "sync"

// mostNames bounds how many different names Clients reports. Clients choose their own.
const mostNames = 20

// roster holds the connections that have finished their handshake, and the name that each gave, or "".
type roster struct {
	mu    sync.Mutex
	names map[*conn]string
}

func (r *roster) set(c *conn, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil {
		r.names = map[*conn]string{}
	}
	r.names[c] = name
}

func (r *roster) remove(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.names, c)
}

// Clients counts the Electrum connections, and how many gave each name.
func (s *Server) Clients() (count int, names map[string]int) {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	names = map[string]int{}
	for _, name := range s.roster.names {
		if name != "" && (names[name] > 0 || len(names) < mostNames) {
			names[name]++
		}
	}
	return len(s.roster.names), names
}
