package health

import (
	"context"
	"fmt"
	"slices"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/status"
	"electrod/node"
)

// pruning fails if the node is away.
func (c *Checks) pruning(ctx context.Context, features node.Features) (status.Finding, error) {
	if err := c.nodes.CheckGap(features); err != nil {
		return aboutPruning.Fail(err), nil
	}
	if !features.PruneMode {
		return aboutPruning.Fine("the node deletes no blocks"), nil
	}
	err := checkAllowed(ctx, c.nodes.Client, c.pruningMethods())
	if node.FaultOf(err) == node.Forbidden {
		return aboutPruning.Warn("%v", err), nil
	}
	if err != nil {
		return status.Finding{}, err
	}
	lock, err := c.nodes.Client.Pruner().PruneLock(ctx)
	return assessHold(features, lock, c.config.Pruning.Manage), err
}

// pruningMethods are those that the settings call for beside a pruned node.
func (c *Checks) pruningMethods() (methods []string) {
	p := c.config.Pruning
	if p.Manage {
		methods = append(methods, "listprunelocks", "pruneblockchain", "setprunelock")
	}
	switch p.Fetch {
	case config.FetchThroughNode:
		methods = append(methods, "getblockfrompeer", "getpeerinfo", "pruneblockchain")
	case config.FetchFromPeers:
		methods = append(methods, "getnetworkinfo", "getnodeaddresses")
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

const deleteLock = "bitcoin-cli setprunelock " + node.PruneLockName + " '{}'"

func assessHold(features node.Features, lock node.PruneLock, manage bool) status.Finding {
	state := describePruning(features)
	switch {
	case lock.Set && !manage:
		const text = "pruning.manage is off, but electrod's lock still keeps the node from pruning block %d and later; " +
			"delete it with %s"
		return aboutPruning.Warn(text, lock.From, deleteLock)
	case lock.Set:
		const text = "%s; electrod's lock keeps block %d and later, even while it is stopped, until you run %s"
		return aboutPruning.Fine(text, state, lock.From, deleteLock)
	case manage && features.AutoPrune && !lock.Offered:
		finding := aboutPruning.Warn("the node prunes by itself and has no prune locks, so pruning.manage cannot hold it")
		return withLines(finding, "prune=1")
	case manage:
		return aboutPruning.Fine("%s; electrod has it prune behind the index", state)
	case features.AutoPrune:
		return aboutPruning.Advise("%s; it may prune blocks before they are indexed, which pruning.manage prevents", state)
	}
	return aboutPruning.Fine("%s", state)
}

func describePruning(features node.Features) string {
	if features.PruneHeight == 0 {
		return "the node is set to prune, and has every block so far"
	}
	return fmt.Sprintf("the node has pruned the blocks below %d", features.PruneHeight)
}
