package query

import (
	"context"
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/node"
)

// fillFromPrunedNode fills the gaps whose parents the node has pruned, as far as it still knows those outputs: from its
// coins for an unconfirmed spender, and from its undo data for one in a block that it keeps.
func (v View) fillFromPrunedNode(ctx context.Context, open gaps) error {
	if len(open) == 0 || !v.service.node.LastFeatures().PruneMode {
		return nil
	}
	v.meter.BeforeWait()
	pruneHeight, err := askNode(ctx, v, v.service.node.AskPruneHeight)
	if err != nil {
		return err
	}
	bySpender, err := v.prunedGaps(open, pruneHeight)
	if err != nil {
		return err
	}
	for _, height := range slices.Sorted(maps.Keys(bySpender)) {
		spent, err := v.spentAt(ctx, height, bySpender[height])
		if err != nil {
			return err
		}
		for _, g := range bySpender[height] {
			out, found := spent[g.outPoint()]
			if !found {
				open[g.outPoint().TxID] = append(open[g.outPoint().TxID], g)
				continue
			}
			if err := v.fill(g, out); err != nil {
				return err
			}
		}
	}
	return nil
}

// prunedGaps moves the gaps that the node may fill out of open, and sorts them by the height of their spender.
func (v View) prunedGaps(open gaps, pruneHeight chain.Height) (map[chain.Height][]gap, error) {
	heightOf := func(g gap) chain.Height {
		if g.spender.Position == nil {
			return ThroughMempool
		}
		return g.spender.Position.Height
	}
	needsParent := func(g gap) bool { return heightOf(g) < pruneHeight }
	bySpender := map[chain.Height][]gap{}
	for parent, its := range open {
		if err := v.Yield(); err != nil {
			return nil, err
		}
		position, err := v.Position(parent)
		if err != nil {
			return nil, err
		}
		if position == nil || position.Height >= pruneHeight || slices.ContainsFunc(its, needsParent) {
			continue
		}
		for _, g := range its {
			bySpender[heightOf(g)] = append(bySpender[heightOf(g)], g)
		}
		delete(open, parent)
	}
	return bySpender, nil
}

// spentAt gives what the node knows of the outputs that are spent at a height, or in the mempool.
func (v View) spentAt(ctx context.Context, height chain.Height, wanted []gap) (node.Spent, error) {
	if height == ThroughMempool {
		outs := make([]chain.OutPoint, len(wanted))
		for i, g := range wanted {
			outs[i] = g.outPoint()
		}
		coins, err := v.nodesCoins(ctx, outs)
		if node.Declined(err) { // the parents may do
			return nil, nil
		}
		return coins, err
	}
	hash, err := v.BlockHash(height)
	if err != nil {
		return nil, err
	}
	block, err := v.wholeBlock(ctx, hash)
	if err != nil {
		return nil, err
	}
	ask := func(ctx context.Context) (node.Spent, error) { return v.service.fetcher.Spent(ctx, block) }
	return askNode(ctx, v, ask)
}

// nodesCoins leaves out the outputs that the node's chain has spent.
func (v View) nodesCoins(ctx context.Context, outs []chain.OutPoint) (node.Spent, error) {
	const atOnce = 500
	coins := node.Spent{}
	for group := range slices.Chunk(outs, atOnce) {
		v.meter.BeforeWait()
		ask := func(ctx context.Context) (node.Spent, error) { return v.service.node.Coins(ctx, group) }
		found, err := askNode(ctx, v, ask)
		if err != nil {
			return nil, err
		}
		maps.Copy(coins, found)
	}
	return coins, nil
}
