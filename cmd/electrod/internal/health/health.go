// Package health has the one verdict on whether answers are current. The wallet ports, the HTTP API, /readyz,
// `electrod status` and the dashboard all go by it.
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

// Config is what a Checker looks at. Its functions must be quick, and safe for concurrent use.
type Config struct {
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

// Checker is safe for concurrent use.
type Checker struct {
	Config
	busyAt atomic.Pointer[time.Time] // when the node last showed that it is busy, and not away
}

// New makes a Checker.
func New(c Config) *Checker { return &Checker{Config: c} }

// Staleness says why answers would not be current, or gives nil. It makes no call.
func (c *Checker) Staleness() *query.Stale {
	follower := c.Follower()
	at := c.Node.LastStatus()
	switch {
	case !follower.Ready:
		return c.startingUp(follower, at)
	case c.hasLostTouch(follower):
		return &query.Stale{Reason: c.whyOutOfTouch(follower)}
	case at.Syncing || at.Headers-at.Height > MaxLag:
		reason := fmt.Sprintf("its Bitcoin node is syncing, at block %d of %d", at.Height, max(at.Headers, at.Height))
		return &query.Stale{Reason: reason, Brief: true}
	case max(at.Height, at.Headers)-follower.Shared > MaxLag:
		reason := fmt.Sprintf("catching up, at block %d of %d", follower.Shared, max(at.Height, at.Headers))
		return &query.Stale{Reason: reason, Brief: true}
	}
	return nil
}

func (c *Checker) startingUp(follower live.Health, at node.Status) *query.Stale {
	if follower.NodeBehind {
		return &query.Stale{Reason: nodeIsBehind}
	}
	report := c.Progress.Report()
	isLong := slices.Contains([]progress.Phase{progress.Migrating, progress.Collecting, progress.Indexing}, report.Phase)
	return &query.Stale{Reason: report.String(), Brief: !isLong && !at.Syncing && c.NodeProblem() == nil}
}

func (c *Checker) hasLostTouch(follower live.Health) bool {
	silence := time.Since(follower.MatchedAt)
	if c.OfflineAfter == 0 || silence <= c.OfflineAfter {
		return false
	}
	return silence > node.BusyPatience || !c.isNodeBusy()
}

const nodeIsBehind = "its Bitcoin node is behind the index, and has yet to catch up"

func (c *Checker) whyOutOfTouch(follower live.Health) string {
	switch {
	case !node.FaultOf(c.NodeProblem()).Answers():
		return fmt.Sprintf("its Bitcoin node has been away for over %s", c.OfflineAfter)
	case follower.NodeBehind:
		return nodeIsBehind
	case follower.Peerless:
		return `its Bitcoin node has no peers, so it hears of no payment; if that is meant, set node.offline_after = "off"`
	}
	return fmt.Sprintf("it has not been up to date with its Bitcoin node for over %s", c.OfflineAfter)
}

// Ready says why new wallets should not be sent here, or returns nil. That is so whenever answers are stale, and
// also as soon as they are on their way to being so. Its words are for the operator.
func (c *Checker) Ready() error {
	problem := c.NodeProblem()
	if problem != nil && (node.FaultOf(problem).Lasting() || !c.isNodeBusy()) {
		return problem
	}
	if err := c.Fault(); err != nil {
		return err
	}
	if c.Follower().NodeBehind {
		return errors.New("the node is behind the index; wait for it to catch up, or correct node.url")
	}
	if stale := c.Staleness(); stale != nil {
		return errors.New(stale.Reason)
	}
	return nil
}
