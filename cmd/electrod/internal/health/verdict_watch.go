package health

import (
	"context"
	"time"

	"electrod/internal/wait"
	"electrod/node"
)

const (
	lookEvery = 250 * time.Millisecond
	// briefFor is how long wallets stay connected through a staleness that was expected to be brief.
	briefFor = 30 * time.Second
	// probePatience is how long a node that is only busy may take over a sign of life.
	probePatience = 3 * time.Second
)

// WatchStaleness calls offline whenever answers have stopped being current for more than a moment, until ctx ends.
// A wallet that only listens cannot be told that in any other way than by closing its connection.
func (v *Verdict) WatchStaleness(ctx context.Context, offline func()) {
	var currentAt time.Time // zero while no wallet can have had an answer that is now stale
	wentOffline := false
	for wait.Sleep(ctx, lookEvery) == nil {
		stale := v.Staleness()
		switch {
		case stale == nil:
			if wentOffline {
				v.Log.Info("answers are current again, so wallets are served")
			}
			wentOffline = false
			currentAt = time.Now()
		case !currentAt.IsZero() && (!stale.Brief || time.Since(currentAt) > briefFor):
			v.Log.Warn("answers are no longer current, so wallets are disconnected", "reason", stale.Reason)
			wentOffline = true
			currentAt = time.Time{}
			offline()
		}
	}
}

// WatchNode finds out, whenever the follower is kept waiting, whether the node is busy or away. It runs until ctx ends.
func (v *Verdict) WatchNode(ctx context.Context) {
	const quietAfter = time.Second // the follower looks twice in that time
	steps := v.Follower().Steps
	for wait.Sleep(ctx, quietAfter) == nil {
		follower := v.Follower()
		fault := node.FaultOf(v.NodeProblem())
		if follower.Ready && (follower.Steps == steps || fault == node.Silent) {
			_, _ = v.Node.Probe(ctx, probePatience, func() { v.busyAt.Store(new(time.Now())) }) // only that counts
		}
		steps = follower.Steps
	}
}

func (v *Verdict) isNodeBusy() bool {
	busyAt := v.busyAt.Load()
	return busyAt != nil && time.Since(*busyAt) < 2*probePatience
}
