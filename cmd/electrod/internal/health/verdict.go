// Package health checks the node, the disk and the certificate, once for doctor and again and again for a server.
// It has the one verdict on whether answers are current, which every port and command goes by.
package health

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"electrod/internal/progress"
	"electrod/node"
	"electrod/query"
	"electrod/sync/live"
)

// MaxLag is how many blocks the view may lack of the best chain that the node has heard of.
const MaxLag = 3

// Node is the part of the node in use that a verdict needs.
type Node interface {
	LastStatus() node.Status
	Probe(ctx context.Context, patience time.Duration, busy func()) (node.Status, error)
}

// VerdictConfig is what a Verdict looks at. Its functions must be quick, and safe for concurrent use.
type VerdictConfig struct {
	Node        Node
	NodeProblem func() error       // the node's last fault, or nil if it has answered since
	Follower    func() live.Health // zero until the first sync is over
	Progress    *progress.Tracker
	// Fault says what else keeps electrod from being ready, or gives nil.
	Fault func() error
	// OfflineAfter is how long answers count as current without word from the node. 0 is for ever.
	OfflineAfter time.Duration
	Log          *slog.Logger
}

// Verdict is safe for concurrent use.
type Verdict struct {
	VerdictConfig
	busyAt atomic.Pointer[time.Time] // when the node last showed that it is busy, and not away
}

// NewVerdict makes a Verdict.
func NewVerdict(c VerdictConfig) *Verdict { return &Verdict{VerdictConfig: c} }

// Staleness says why answers would not be current, or gives nil. It makes no call.
func (v *Verdict) Staleness() *query.Stale {
	follower := v.Follower()
	at := v.Node.LastStatus()
	switch {
	case !follower.Ready:
		return v.startingUp(follower, at)
	case v.hasLostTouch(follower):
		return &query.Stale{Reason: v.whyOutOfTouch(follower)}
	case at.Syncing || at.Headers-at.Height > MaxLag:
		reason := fmt.Sprintf("its Bitcoin node is syncing, at block %d of %d", at.Height, max(at.Headers, at.Height))
		return &query.Stale{Reason: reason, Brief: true}
	case max(at.Height, at.Headers)-follower.Shared > MaxLag:
		reason := fmt.Sprintf("catching up, at block %d of %d", follower.Shared, max(at.Height, at.Headers))
		return &query.Stale{Reason: reason, Brief: true}
	}
	return nil
}

func (v *Verdict) startingUp(follower live.Health, at node.Status) *query.Stale {
	if follower.NodeBehind {
		return &query.Stale{Reason: nodeIsBehind}
	}
	report := v.Progress.Report()
	isLong := slices.Contains([]progress.Phase{progress.Migrating, progress.Collecting, progress.Indexing}, report.Phase)
	return &query.Stale{Reason: report.String(), Brief: !isLong && !at.Syncing && v.NodeProblem() == nil}
}

func (v *Verdict) hasLostTouch(follower live.Health) bool {
	silence := time.Since(follower.MatchedAt)
	if v.OfflineAfter == 0 || silence <= v.OfflineAfter {
		return false
	}
	return silence > node.BusyPatience || !v.isNodeBusy()
}

const nodeIsBehind = "its Bitcoin node is behind the index, and has yet to catch up"

func (v *Verdict) whyOutOfTouch(follower live.Health) string {
	switch {
	case !node.FaultOf(v.NodeProblem()).Answers():
		return fmt.Sprintf("its Bitcoin node has been away for over %s", v.OfflineAfter)
	case follower.NodeBehind:
		return nodeIsBehind
	case follower.Peerless:
		return `its Bitcoin node has no peers, so it hears of no payment; if that is meant, set node.offline_after = "off"`
	}
	return fmt.Sprintf("it has not been up to date with its Bitcoin node for over %s", v.OfflineAfter)
}

// Ready says why new wallets should not be sent here, or returns nil. That is so whenever answers are stale, and
// also as soon as they are on their way to being so. Its words are for the operator.
func (v *Verdict) Ready() error {
	problem := v.NodeProblem()
	if problem != nil && (node.FaultOf(problem).Lasting() || !v.isNodeBusy()) {
		return problem
	}
	if err := v.Fault(); err != nil {
		return err
	}
	if v.Follower().NodeBehind {
		return errors.New("the node is behind the index; wait for it to catch up, or correct node.url")
	}
	if stale := v.Staleness(); stale != nil {
		return errors.New(stale.Reason)
	}
	return nil
}
