package health

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
	"electrod/sync/bulk"
)

const (
	// recheckEvery is for what changes unannounced: a running node can prune, and a certificate runs out.
	recheckEvery = time.Minute
	// recheckCallsEvery replaces it while the whitelist is in doubt. A quick restart that mends that may go unnoticed.
	recheckCallsEvery = 5 * time.Second
	// recheckAtMostEvery keeps requests that fail again and again from multiplying the checks.
	recheckAtMostEvery = time.Second
)

// NodeWatcher checks the node again and again, and reports what it finds.
type NodeWatcher struct {
	checks   *Checks
	troubles *status.Troubles
	log      *slog.Logger

	wake        wait.Signal
	calls       atomic.Bool                     // the node's whitelist may have changed
	knownPruned atomic.Bool                     // a request has met a pruned block before
	zmqDown     atomic.Bool                     // its address cannot be reached
	badBlock    atomic.Pointer[chain.BlockHash] // that the node could not give a wallet
}

// NewNodeWatcher makes one, which can take faults before it runs.
func NewNodeWatcher(checks *Checks, troubles *status.Troubles, log *slog.Logger) *NodeWatcher {
	return &NodeWatcher{checks: checks, troubles: troubles, log: log, wake: wait.NewSignal()}
}

// IsZMQDown reports whether the node's ZMQ address could not be reached.
func (w *NodeWatcher) IsZMQDown() bool { return w.zmqDown.Load() }

// suspect has the node checked soon. It never blocks.
func (w *NodeWatcher) suspect() {
	w.calls.Store(true)
	w.wake.Notify()
}

// NoteFault takes a lasting fault that a wallet's request has met. The checks find any that is not of one block.
func (w *NodeWatcher) NoteFault(fault *node.Error) {
	ofOneBlock := fault.Fault == node.DamagedBlock || fault.Fault == node.MissingBlock
	if ofOneBlock && w.badBlock.CompareAndSwap(nil, &fault.Block) {
		w.troubles.Report(aboutBlocks.Fail(fault))
	}
	isNews := fault.Fault != node.Pruned || w.knownPruned.CompareAndSwap(false, true)
	if !ofOneBlock && isNews {
		w.suspect()
	}
}

// Run checks the node until ctx ends.
func (w *NodeWatcher) Run(ctx context.Context, index *store.Store) {
	w.checks.nodes.Client.OnReturn(w.suspect)
	w.calls.Store(true)
	settled := false
	pruning := keepsAll
	for {
		w.Recheck(ctx, index, settled)
		pruning = w.logPruning(pruning)
		if err := wait.Sleep(ctx, recheckAtMostEvery); err != nil {
			return
		}
		pause := recheckEvery
		if w.calls.Load() {
			pause = recheckCallsEvery
		}
		select {
		case <-w.wake:
			settled = false
		case <-time.After(pause):
			settled = pause == recheckEvery
		case <-ctx.Done():
			return
		}
	}
}

// Recheck leaves a finding as it was if the node cannot be asked. The monitor tells of that.
// A node that is not settled may just have started, and have had no time to find peers.
func (w *NodeWatcher) Recheck(ctx context.Context, index *store.Store, settled bool) {
	w.recheckCalls(ctx)
	findings, _ := w.checks.settings(ctx, w.checks.nodes.ExpectChainOf(index))
	at, err := w.checks.nodes.Client.Status(ctx)
	if err == nil {
		findings = append(findings, AssessTip(at), w.checks.Disk(at.Size, bulk.IsUnfinished(index)))
	}
	for _, finding := range findings {
		premature := !settled && finding.Subject == aboutPeers && finding.Severity != status.Fine
		if !premature {
			w.troubles.Report(finding)
		}
	}
	w.recheckBadBlock(ctx, index)
	if address, _, err := w.checks.nodes.Client.Notifier().ZMQEndpoint(ctx); err == nil {
		w.zmqDown.Store(address != "" && dialZMQ(ctx, address) != nil)
	}
}

func (w *NodeWatcher) recheckCalls(ctx context.Context) {
	if !w.calls.Swap(false) {
		return
	}
	finding, err := w.checks.calls(ctx)
	if err != nil || finding.Severity != status.Fine {
		w.calls.Store(true)
	}
	if err == nil {
		w.troubles.Report(finding)
	}
}

func (w *NodeWatcher) recheckBadBlock(ctx context.Context, index *store.Store) {
	hash := w.badBlock.Load()
	if hash == nil {
		return
	}
	snap := index.Snapshot()
	defer snap.Release()
	if _, err := snap.BlockHeight(*hash); !errors.Is(err, store.ErrNotFound) { // or else it has left the chain
		err := w.checks.nodes.Fetcher.NodesBlock(ctx, *hash, new(chain.Block))
		if err != nil {
			return
		}
	}
	w.troubles.Report(aboutBlocks.Fine("mended"))
	w.badBlock.Store(nil)
}

// pruningStage is how far a node has gone in deleting blocks.
type pruningStage int

const (
	keepsAll pruningStage = iota
	mayPrune
	hasPruned
)

func stageOf(features node.Features) pruningStage {
	switch {
	case features.PruneHeight > 0:
		return hasPruned
	case features.PruneMode:
		return mayPrune
	}
	return keepsAll
}

// logPruning tells of a node that has begun to prune. It gives the stage to pass the next time.
func (w *NodeWatcher) logPruning(logged pruningStage) pruningStage {
	features := w.checks.nodes.Client.LastFeatures()
	stage := stageOf(features)
	switch {
	case stage <= logged:
	case stage == hasPruned && !w.checks.nodes.Fetcher.HasPrunedSource():
		const consequence = ", so a wallet can load an old transaction only if electrod has saved it; "
		w.log.Warn(describePruning(features) + consequence + node.PruningCure)
	default:
		w.log.Info(describePruning(features))
	}
	return stage
}
