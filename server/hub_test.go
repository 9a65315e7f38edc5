package server

import (
	"maps"
	"testing"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
)

type scripts = []shortid.ScriptID

// busyConn seems to have a worker, so that its marks stay to be looked at.
func (s *testServer) busyConn(t *testing.T) *conn {
	c, _ := s.connect(t)
	c.working = true
	return c
}

func TestTheHubMarksOnlyThoseWhoWatch(t *testing.T) {
	a, b, other := shortid.ScriptID{1}, shortid.ScriptID{2}, shortid.ScriptID{3}
	for _, c := range []struct {
		name    string
		changes []query.Change
		want    scripts
		tip     bool
	}{
		{name: "another's script", changes: []query.Change{{Scripts: scripts{other}}}},
		{name: "a shared script", changes: []query.Change{{Scripts: scripts{a, other}}}, want: scripts{a}},
		{name: "a tip", changes: []query.Change{{NewTip: true}}, tip: true},
		{
			name:    "changes merge",
			changes: []query.Change{{NewTip: true, Scripts: scripts{a}}, {Scripts: scripts{a, b}}},
			want:    scripts{a, b}, tip: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newTestServer(size.MiB)
			watcher := s.busyConn(t)
			watcher.Watch(a)
			watcher.Watch(b)
			s.hub.watchTip(watcher)
			s.busyConn(t).Watch(other)
			former := s.busyConn(t)
			former.Watch(a)
			former.Unwatch(a)
			s.hub.watchTip(former)
			s.hub.leave(former)

			for _, change := range c.changes {
				s.hub.changed(change)
			}
			want := map[shortid.ScriptID]struct{}{}
			for _, id := range c.want {
				want[id] = struct{}{}
			}
			if !maps.Equal(watcher.dirty, want) || watcher.woken != c.tip {
				t.Errorf("marked %v, and the tip: %v", watcher.dirty, watcher.woken)
			}
			if former.hasWork() {
				t.Error("marked a connection that no longer watches")
			}
		})
	}
}

func TestSubscriptionsTakeMemoryUntilTheyEnd(t *testing.T) {
	s := newTestServer(2 * subscriptionCost)
	c := s.busyConn(t)
	for round := range byte(2) {
		if !c.Watch(shortid.ScriptID{round}) || c.Watch(shortid.ScriptID{9}) {
			t.Fatalf("round %d: want room for exactly one", round)
		}
		c.Unwatch(shortid.ScriptID{round})
	}
	if len(s.hub.scripts) > 0 {
		t.Errorf("the hub still holds %v", s.hub.scripts)
	}
}
