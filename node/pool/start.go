package pool

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"electrod/internal/chain"
	"electrod/node"
)

// ChooseFirst picks the node to start with, by the rules for moving: the first that has the index's tip, or else the
// first that is higher. If there is neither, it fails while a node that may have the tip is away or syncing.
func (f *Failover) ChooseFirst(ctx context.Context) error {
	f.mu.Lock()
	members := f.members
	f.mu.Unlock()
	if len(members) == 1 {
		return nil
	}
	anchor, err := f.anchor()
	if err != nil {
		return err
	}
	chosen, err := f.firstFit(ctx, members, anchor.Tip)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.useLocked(chosen, "the nodes before it are away, or lack the index's last block")
	return nil
}

func (f *Failover) firstFit(ctx context.Context, members []*member, tip chain.BlockID) (*member, error) {
	var higher *member
	var awaited error
	for _, m := range members {
		at, hasTip, err := f.standing(ctx, m.client, tip)
		lasting := node.FaultOf(err).Lasting()
		switch {
		case hasTip, lasting && m.rank == 0: // a mistake in [node] is to be reported, and not worked around
			return m, nil
		case lasting:
		case err != nil:
			awaited = cmp.Or(awaited, err)
		case at.Height > tip.Height:
			higher = cmp.Or(higher, m)
		case at.Syncing:
			awaited = cmp.Or[error](awaited, node.NewError(node.WarmingUp, "the node at %s is still syncing", m.client.URL()))
		}
	}
	if higher == nil && awaited != nil {
		return nil, fmt.Errorf("no node that answers has the index's block %d, and %w", tip.Height, awaited)
	}
	return cmp.Or(higher, members[0]), nil
}

// standing says where a node is, and whether its chain has a block.
func (f *Failover) standing(
	ctx context.Context, n *node.Client, block chain.BlockID,
) (at node.Status, has bool, err error) {
	at, err = n.Probe(ctx, f.times.away, func() {})
	if err != nil {
		return at, false, err
	}
	if err := n.Check(ctx, nil); err != nil {
		return at, false, err
	}
	hashes, err := n.BlockHashes(ctx, block.Height, 1)
	return at, slices.Contains(hashes, block.Hash), err
}
