// Package prune has a node delete the blocks that are safely indexed, and keep the others.
package prune

import (
	"context"
	"time"

	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
)

const (
	// Margin is how many indexed blocks the node is made to keep, for a reorg while electrod is stopped.
	Margin = 100
	// Step is how far the hold moves at least. Each move flushes the index, and pruning flushes the node's coins.
	Step = 144
)

// Holder keeps one node's pruning behind the index.
type Holder struct {
	Node *node.Client
	// Indexed gives the last block that no index needs of the node any more.
	Indexed func() chain.Height
	// Flush makes durable all that has been taken from those blocks.
	Flush    func(context.Context) error
	Troubles *status.Troubles

	held chain.Height // the lowest block that the node must keep
}

// Run moves the hold until ctx ends.
func (h *Holder) Run(ctx context.Context) {
	const lookEvery, retryEvery, renewEvery = 250 * time.Millisecond, 5 * time.Second, time.Minute
	about := status.Subject("pruning of " + h.Node.URL())
	var renewAt time.Time // since the node may have been replaced, or have been behind
	for {
		pause := lookEvery
		tip := h.Indexed()
		moved := tip-Margin >= h.held+Step || max(1, tip) < h.held
		if moved || time.Now().After(renewAt) {
			err := h.renew(ctx, moved || renewAt.IsZero())
			renewAt = time.Now().Add(renewEvery)
			switch {
			case err == nil:
				h.Troubles.Report(about.Fine("held from block %d", h.held))
			case ctx.Err() == nil && !node.IsAway(err):
				h.Troubles.Report(about.Warn("the node's pruning cannot be managed: %v", err))
			}
			if err != nil {
				pause = retryEvery
				renewAt = time.Now()
			}
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return
		}
	}
}

// renew tells the node what to keep, after moving that up to the index if asked to.
func (h *Holder) renew(ctx context.Context, move bool) error {
	if move {
		tip := h.Indexed()
		if err := h.Flush(ctx); err != nil {
			return err
		}
		h.held = max(1, tip-Margin)
	}
	return h.Node.Pruner().KeepFrom(ctx, h.held)
}
