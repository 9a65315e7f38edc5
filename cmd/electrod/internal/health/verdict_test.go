package health

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/progress"
	"electrod/node"
	"electrod/sync/live"
)

// world is a node and its follower.
type world struct {
	at       node.Status
	follower live.Health
	problem  error
	busy     bool
}

func (w *world) LastStatus() node.Status { return w.at }

func (w *world) Probe(_ context.Context, _ time.Duration, busy func()) (node.Status, error) {
	if w.busy {
		busy()
	}
	return w.at, w.problem
}

func (w *world) verdict(offlineAfter time.Duration) *Verdict {
	return NewVerdict(VerdictConfig{
		Node: w, NodeProblem: func() error { return w.problem }, Follower: func() live.Health { return w.follower },
		Progress: new(progress.Tracker), Fault: func() error { return nil }, OfflineAfter: offlineAfter,
		Log: slog.New(slog.DiscardHandler),
	})
}

func current() *world {
	return &world{
		at:       node.Status{Height: 100, Headers: 100},
		follower: live.Health{Ready: true, Shared: 100, MatchedAt: time.Now()},
	}
}

func TestTheVerdict(t *testing.T) {
	away := node.NewError(node.Unreachable, "it cannot be reached")
	silent := node.NewError(node.Silent, "it sent nothing")
	const second, minute = time.Second, time.Minute
	for _, c := range []struct {
		name   string
		change func(*world)
		after  time.Duration
		stale  string
		ready  bool
	}{
		{"3 headers ahead", func(w *world) { w.at.Headers = 103 }, 0, "", true},
		{"4 headers ahead", func(w *world) { w.at.Headers = 104 }, 0, "syncing, at block 100 of 104", false},
		{"an index 3 behind", func(w *world) { w.follower.Shared = 97 }, 0, "", true},
		{"an index 4 behind", func(w *world) { w.follower.Shared = 96 }, 0, "catching up, at block 96 of 100", false},
		{"each 2 behind", func(w *world) { w.at.Headers, w.follower.Shared = 102, 98 }, 0, "98 of 102", false},
		{"briefly away", func(w *world) { w.problem = away }, 119 * second, "", false},
		{"away", func(w *world) { w.problem = away }, 121 * second, "away for over 2m", false},
		{"busy", func(w *world) { w.problem, w.busy = silent, true }, 9 * minute, "", true},
		{"busy for good", func(w *world) { w.problem, w.busy = silent, true }, 11 * minute, "over 2m", false},
		{"no peers", func(w *world) { w.follower.Peerless = true }, 121 * second, "has no peers", false},
		{"a node that reindexes", func(w *world) { w.follower.NodeBehind = true }, 121 * second, "behind the index", false},
		{"a stuck follower", func(*world) {}, 121 * second, "not been up to date", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := current()
			c.change(w)
			verdict := w.verdict(2 * time.Minute)
			go verdict.WatchNode(t.Context())
			time.Sleep(c.after)

			reason := ""
			if stale := verdict.Staleness(); stale != nil {
				reason = stale.Reason
			}
			if (reason == "") != (c.stale == "") || !strings.Contains(reason, c.stale) || (verdict.Ready() == nil) != c.ready {
				t.Errorf("%s: stale for %q, and unready for %v", c.name, reason, verdict.Ready())
			}
		})
	}
}

func TestWalletsAreDisconnectedOnceAndNotForAMomentsLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := current()
		verdict := w.verdict(0)
		var lagging atomic.Bool
		verdict.Follower = func() live.Health {
			if lagging.Load() {
				return live.Health{Ready: true, Shared: 90}
			}
			return w.follower
		}
		var drops atomic.Int32
		go verdict.WatchStaleness(t.Context(), func() { drops.Add(1) })
		for _, step := range []struct {
			lagging bool
			lasts   time.Duration
			drops   int32
		}{{false, time.Hour, 0}, {true, 20 * time.Second, 0}, {false, time.Second, 0}, {true, time.Hour, 1}} {
			lagging.Store(step.lagging)
			time.Sleep(step.lasts)
			if drops.Load() != step.drops {
				t.Fatalf("%d drops after %+v", drops.Load(), step)
			}
		}
	})
}
