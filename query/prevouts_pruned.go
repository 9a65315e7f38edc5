package query

import (
	"context"
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/node"
)

// fillFromPrunedNode fills the prevouts whose parents the node has pruned, as far as it still knows those outputs: from
// its coins for an unconfirmed spender, and from its undo data for one in a block that it keeps.
func (t Txs) fillFromPrunedNode(ctx context.Context, open missingPrevouts) error {
	if len(open) == 0 || !t.view.service.node.LastFeatures().PruneMode {
		return nil
	}
	t.view.meter.BeforeWait()
	pruneHeight, err := askNode(ctx, t.view, t.view.service.node.AskPruneHeight)
	if err != nil {
		return err
	}
	bySpender, err := t.prunedPrevouts(open, pruneHeight)
	if err != nil {
		return err
	}
	for _, height := range slices.Sorted(maps.Keys(bySpender)) {
		spent, err := t.spentAt(ctx, height, bySpender[height])
		if err != nil {
			return err
		}
		for _, m := range bySpender[height] {
			out, found := spent[m.outPoint()]
			if !found {
				open[m.outPoint().TxID] = append(open[m.outPoint().TxID], m)
				continue
			}
			if err := t.fill(m, out); err != nil {
				return err
			}
		}
	}
	return nil
}

// prunedPrevouts moves the prevouts that the node may fill out of open, and sorts them by the height of their spender.
func (t Txs) prunedPrevouts(open missingPrevouts, pruneHeight chain.Height) (map[chain.Height][]missingPrevout, error) {
	heightOf := func(m missingPrevout) chain.Height {
		if m.spender.Position == nil {
			return ThroughMempool
		}
		return m.spender.Position.Height
	}
	needsParent := func(m missingPrevout) bool { return heightOf(m) < pruneHeight }
	bySpender := map[chain.Height][]missingPrevout{}
	for parent, its := range open {
		if err := t.view.Yield(); err != nil {
			return nil, err
		}
		position, err := t.view.Position(parent)
		if err != nil {
			return nil, err
		}
		if position == nil || position.Height >= pruneHeight || slices.ContainsFunc(its, needsParent) {
			continue
		}
		for _, m := range its {
			bySpender[heightOf(m)] = append(bySpender[heightOf(m)], m)
		}
		delete(open, parent)
	}
	return bySpender, nil
}

// spentAt gives what the node knows of the outputs that are spent at a height, or in the mempool.
func (t Txs) spentAt(ctx context.Context, height chain.Height, wanted []missingPrevout) (node.Spent, error) {
	if height == ThroughMempool {
		outs := make([]chain.OutPoint, len(wanted))
		for i, m := range wanted {
			outs[i] = m.outPoint()
		}
		coins, err := t.NodesCoins(ctx, outs)
		if node.Declined(err) { // the parents may do
			return nil, nil
		}
		return coins, err
	}
	hash, err := t.view.BlockHash(height)
	if err != nil {
		return nil, err
	}
	block, err := t.view.Blocks().wholeBlock(ctx, hash)
	if err != nil {
		return nil, err
	}
	ask := func(ctx context.Context) (node.Spent, error) { return t.view.service.fetcher.Spent(ctx, block) }
	return askNode(ctx, t.view, ask)
}

// NodesCoins leaves out the outputs that the node's chain has spent.
func (t Txs) NodesCoins(ctx context.Context, outs []chain.OutPoint) (node.Spent, error) {
	const atOnce = 500
	coins := node.Spent{}
	for group := range slices.Chunk(outs, atOnce) {
		t.view.meter.BeforeWait()
		ask := func(ctx context.Context) (node.Spent, error) { return t.view.service.node.Coins(ctx, group) }
		found, err := askNode(ctx, t.view, ask)
		if err != nil {
			return nil, err
		}
		maps.Copy(coins, found)
	}
	return coins, nil
}
