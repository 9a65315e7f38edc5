package daemon

import (
	"context"
	"sync"

	"electrod/internal/chain"
	"electrod/node"
	"electrod/sync/prune"
)

// managePruning holds every node's pruning behind the index until ctx ends, if the settings say so.
func (d *Daemon) managePruning(ctx context.Context, tasks *sync.WaitGroup) {
	if !d.config().Pruning.Manage {
		return
	}
	flush := func(ctx context.Context) error {
		if err := d.saved.catchUp(ctx); err != nil {
			return err
		}
		return d.store.Flush()
	}
	for _, n := range d.nodes.Client.Nodes() {
		indexed := func() chain.Height { return d.indexedByAll(n) }
		holder := &prune.Holder{Node: n, Indexed: indexed, Flush: flush, Troubles: d.troubles}
		tasks.Go(func() { holder.Run(ctx) })
	}
}

// indexedByAll is the last block that no index needs of a node any more. The tweaks need nothing of one that has
// already pruned their next block.
func (d *Daemon) indexedByAll(n *node.Client) chain.Height {
	tip := d.store.Tip().Height
	next := d.tweakBuilder().NextNeeded()
	if d.config().Index.SilentPayments && n.LastFeatures().PruneHeight <= next {
		return min(tip, next-1)
	}
	return tip
}
