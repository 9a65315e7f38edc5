package server

import (
	"slices"
	"sync"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
)

// subscriptionCost is a subscription's entries in the hub and in its session.
const subscriptionCost size.Bytes = 300

// hub tells connections what has changed. It only marks them: each works out its
// own notifications, so none waits for another, and changes that a slow client
// has not been told of merge instead of queueing.
type hub struct {
	mu      sync.Mutex
	scripts map[shortid.ScriptID][]*conn
	tip     map[*conn]struct{}
	views   map[*conn]struct{}
}

func newHub() *hub {
	return &hub{scripts: map[shortid.ScriptID][]*conn{}, tip: map[*conn]struct{}{}, views: map[*conn]struct{}{}}
}

// TrustedScripts lists the scripts that trusted clients are subscribed to.
func (s *Server) TrustedScripts() (scripts []shortid.ScriptID) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for id, watchers := range s.hub.scripts {
		if slices.ContainsFunc(watchers, func(c *conn) bool { return c.Caller().Trusted }) {
			scripts = append(scripts, id)
		}
	}
	return scripts
}

func (h *hub) changed(change query.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if change.NewTip {
		for c := range h.tip {
			c.Wake()
		}
	}
	for c := range h.views {
		c.Wake()
	}
	for _, id := range change.Scripts {
		for _, c := range h.scripts[id] {
			c.Recheck(id)
		}
	}
}

func (h *hub) watch(c *conn, id shortid.ScriptID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.scripts[id] = append(h.scripts[id], c)
}

func (h *hub) unwatch(c *conn, id shortid.ScriptID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	others := slices.DeleteFunc(h.scripts[id], func(other *conn) bool { return other == c })
	if len(others) == 0 {
		delete(h.scripts, id)
		return
	}
	h.scripts[id] = others
}

func (h *hub) watchTip(c *conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tip[c] = struct{}{}
}

func (h *hub) watchViews(c *conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.views[c] = struct{}{}
}

// leave undoes watchTip and watchViews.
func (h *hub) leave(c *conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.tip, c)
	delete(h.views, c)
}

// Watch implements electrum.Conn.
func (c *conn) Watch(id shortid.ScriptID) bool {
	if !c.Keep(subscriptionCost) {
		return false
	}
	c.server.hub.watch(c, id)
	return true
}

// Unwatch implements electrum.Conn.
func (c *conn) Unwatch(id shortid.ScriptID) {
	c.Forget(subscriptionCost)
	c.server.hub.unwatch(c, id)
}

// WatchTip implements electrum.Conn.
func (c *conn) WatchTip() {
	c.server.hub.watchTip(c)
	c.Wake() // in case it has moved since the session's view
}

// WatchViews implements electrum.Conn.
func (c *conn) WatchViews() {
	c.server.hub.watchViews(c)
	c.Wake()
}
