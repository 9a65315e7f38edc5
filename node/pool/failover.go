// Package pool says which of several nodes is in use.
package pool

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
)

// MaxFork is how many of the index's last blocks a node may lack, and still be taken to be on its chain.
const MaxFork = 6

// Anchor is where the index stands. A node is used only if it has Base, and either has Tip or is higher.
type Anchor struct {
	Tip  chain.BlockID
	Base chain.BlockID // up to MaxFork below Tip
}

// failoverTimes say when to move.
type failoverTimes struct {
	probeEvery time.Duration
	away       time.Duration // without an answer, after which a node is left
	lagging    time.Duration // behind another node, after which it is left
	steady     time.Duration // for which an earlier node must have been well, to be returned to
}

var usualTimes = failoverTimes{time.Second, 3 * time.Second, time.Minute, 15 * time.Second}

// Failover watches all of a Client's nodes, and has it call the first that will do. It is safe for concurrent use.
type Failover struct {
	client *node.Client
	anchor func() (Anchor, error)
	log    *slog.Logger
	times  failoverTimes

	replaced wait.Signal

	mu      sync.Mutex
	members []*member
	inUse   *member
}

// member is what is known of one node.
type member struct {
	client *node.Client
	rank   int

	height     chain.Height
	problem    error     // of the last probe
	unfit      error     // why it could not be moved to, when that was last wanted
	lastWell   time.Time // or when watching began
	lastAlive  time.Time // when it was last well, or busy
	wellSince  time.Time // zero unless it is well
	aheadSince time.Time // zero unless it is higher than the node in use
}

// NewFailover makes one that does nothing until Run.
func NewFailover(c *node.Client, anchor func() (Anchor, error), log *slog.Logger) *Failover {
	f := &Failover{client: c, anchor: anchor, log: log, times: usualTimes, replaced: wait.NewSignal()}
	f.members = newMembers(c.Nodes())
	f.inUse = f.members[0]
	return f
}

func newMembers(nodes []*node.Client) (members []*member) {
	for rank, n := range nodes {
		members = append(members, &member{client: n, rank: rank, lastWell: time.Now(), lastAlive: time.Now()})
	}
	return members
}

// Run goes on until ctx ends. It asks nothing while there is only one node.
func (f *Failover) Run(ctx context.Context) {
	for ctx.Err() == nil {
		f.watchUntilReplaced(ctx)
	}
}

func (f *Failover) watchUntilReplaced(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.mu.Lock()
	members := f.members
	f.mu.Unlock()
	if len(members) > 1 {
		for _, m := range members {
			watchers.Go(func() { f.watch(ctx, m) })
		}
	}
	select {
	case <-f.replaced:
	case <-ctx.Done():
	}
}

func (f *Failover) watch(ctx context.Context, m *member) {
	for {
		f.probe(ctx, m)
		f.consider(ctx, m)
		if err := wait.Sleep(ctx, f.times.probeEvery); err != nil {
			return
		}
	}
}

func (f *Failover) probe(ctx context.Context, m *member) {
	at, err := m.client.Probe(ctx, f.times.away, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		m.lastAlive = time.Now()
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	m.problem = err
	if err != nil {
		m.wellSince = time.Time{}
		m.aheadSince = time.Time{}
		return
	}
	m.height = at.Height
	m.lastWell = time.Now()
	m.lastAlive = m.lastWell
	m.wellSince = since(m.wellSince, true)
	m.aheadSince = since(m.aheadSince, m.height > f.inUse.height)
}

// since keeps the time at which a condition began to hold, or zero while it does not.
func since(began time.Time, holds bool) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return time.Now()
	}
	return began
}

func hasLasted(began time.Time, d time.Duration) bool {
	return !began.IsZero() && time.Since(began) >= d
}

// consider moves to a node that has just been probed, if that is due and safe.
func (f *Failover) consider(ctx context.Context, m *member) {
	f.mu.Lock()
	due := f.reasonLocked(m) != ""
	if !due {
		m.unfit = nil
	}
	leastHeight := f.inUse.height - MaxFork // the first sync may be ahead of what it has committed
	f.mu.Unlock()
	if !due {
		return
	}
	unfit := f.checkFit(ctx, m.client, leastHeight)

	f.mu.Lock()
	defer f.mu.Unlock()
	m.unfit = unfit
	reason := f.reasonLocked(m)
	if unfit != nil || reason == "" || f.hasEarlierChoiceLocked(m) {
		return
	}
	f.useLocked(m, reason)
}

func (f *Failover) useLocked(m *member, reason string) {
	if m == f.inUse || !slices.Contains(f.members, m) {
		return
	}
	f.log.Warn("moving to another node", "url", m.client.URL(), "from", f.inUse.client.URL(), "reason", reason)
	f.inUse = m
	for _, each := range f.members {
		each.aheadSince = time.Time{}
	}
	f.client.MoveTo(m.client.Options())
}

// reasonLocked says why m would be better than the node in use, or returns "".
func (f *Failover) reasonLocked(m *member) string {
	current := f.inUse
	switch {
	case m == current || m.wellSince.IsZero() || !slices.Contains(f.members, m):
		return ""
	case hasLasted(current.lastAlive, f.times.away):
		return "the one in use is away"
	case hasLasted(current.lastWell, node.BusyPatience):
		return "the one in use stays busy"
	case hasLasted(m.aheadSince, f.times.lagging):
		return "the one in use is lagging"
	case m.rank < current.rank && m.height >= current.height && hasLasted(m.wellSince, f.times.steady):
		return "an earlier one is well again"
	}
	return ""
}

func (f *Failover) hasEarlierChoiceLocked(m *member) bool {
	for _, earlier := range f.members[:m.rank] {
		if earlier.unfit == nil && f.reasonLocked(earlier) != "" {
			return true
		}
	}
	return false
}

// checkFit fails if the index would have to go back to a shorter chain, or over to another.
func (f *Failover) checkFit(ctx context.Context, n *node.Client, leastHeight chain.Height) error {
	anchor, err := f.anchor()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, f.times.away)
	defer cancel()
	at, err := n.Status(ctx)
	if err != nil {
		return err
	}
	depth := int(anchor.Tip.Height - anchor.Base.Height)
	hashes, err := n.BlockHashes(ctx, anchor.Base.Height, depth+1)
	switch {
	case err != nil:
		return err
	case len(hashes) <= depth || at.Height < leastHeight:
		return fmt.Errorf("the node at %s is behind, at block %d", n.URL(), at.Height)
	case hashes[0] != anchor.Base.Hash:
		return fmt.Errorf("the node at %s is on another chain, with another block %d", n.URL(), anchor.Base.Height)
	case hashes[depth] != anchor.Tip.Hash && at.Height <= anchor.Tip.Height:
		return fmt.Errorf("the node at %s is on a branch that is no longer than the index's", n.URL())
	}
	return nil
}

// State is what a Failover knows of a node.
type State struct {
	URL     string
	InUse   bool
	Height  chain.Height
	Problem error // why it could not be used now, as far as is known
}

// States lists the nodes in order. It is empty if there is only one.
func (f *Failover) States() (states []State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.members) == 1 {
		return nil
	}
	for _, m := range f.members {
		problem := cmp.Or(m.problem, m.unfit)
		if problem == nil && hasLasted(m.lastAlive, f.times.away) {
			problem = fmt.Errorf("the node at %s does not answer", m.client.URL())
		}
		states = append(states, State{m.client.URL(), m == f.inUse, m.height, problem})
	}
	return states
}
