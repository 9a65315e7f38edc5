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
}

func (h *hub) changed(change query.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if change.NewTip {
		for c := range h.tip {
			c.markTip()
		}
	}
	for _, id := range change.Scripts {
		for _, c := range h.scripts[id] {
			c.Recheck(id)
		}
	}
}

// Watch implements electrum.Conn.
func (c *conn) Watch(id shortid.ScriptID) bool {
	if !c.account.take(subscriptionCost) {
		return false
	}
	h := &c.server.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.scripts == nil {
		h.scripts = map[shortid.ScriptID][]*conn{}
	}
	h.scripts[id] = append(h.scripts[id], c)
	return true
}

// Unwatch implements electrum.Conn.
func (c *conn) Unwatch(id shortid.ScriptID) {
	c.account.give(subscriptionCost)
	h := &c.server.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.scripts[id] = slices.DeleteFunc(h.scripts[id], func(other *conn) bool { return other == c }); len(h.scripts[id]) == 0 {
		delete(h.scripts, id)
	}
}

// WatchTip implements electrum.Conn.
func (c *conn) WatchTip() {
	h := &c.server.hub
	h.mu.Lock()
	if h.tip == nil {
		h.tip = map[*conn]struct{}{}
	}
	h.tip[c] = struct{}{}
	h.mu.Unlock()
	c.markTip() // in case it has moved since the session's view
}

func (c *conn) unwatchTip() {
	h := &c.server.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.tip, c)
}
