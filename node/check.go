package node

import (
	"context"
	"sync/atomic"

	"electrod/internal/chain"
)

// Check fails with WrongChain or Pruned unless electrod can index from the node. firstBlock is the hash of the index's
// block 1, or nil if it has none: signets, and regtest chains, share a genesis block.
func (c *Client) Check(ctx context.Context, firstBlock *chain.BlockHash) error {
	if err := c.checkChain(ctx, firstBlock); err != nil {
		return err
	}
	features, err := c.AskFeatures(ctx)
	if err != nil {
		return err
	}
	return c.checkBlocks(features)
}

func (c *Client) checkChain(ctx context.Context, firstBlock *chain.BlockHash) error {
	network := c.options.Network
	hashes, err := c.BlockHashes(ctx, 0, 2)
	switch {
	case err != nil:
		return err
	case len(hashes) == 0:
		return c.fail(WarmingUp, "has no blocks yet")
	case hashes[0] != network.GenesisHash():
		const text = "is on %s, but network is %s; correct network or node.url"
		return c.fail(WrongChain, text, chain.DescribeGenesis(hashes[0]), network.Name)
	case firstBlock == nil || len(hashes) == 1 || hashes[1] == *firstBlock:
		return nil
	}
	known, err := c.Knows(ctx, *firstBlock)
	if err != nil || known {
		return err
	}
	const text = "data_dir holds an index of another %s chain than the node at %s has; %s"
	return NewError(WrongChain, text, network.Name, c.url, "correct node.url, or set another data_dir")
}

const pruningCure = "remove prune from bitcoin.conf and restart the node with -reindex"

// checkBlocks accepts a node in prune mode that has deleted nothing.
func (c *Client) checkBlocks(features Features) error {
	if features.PruneHeight == 0 {
		return nil
	}
	const text = "is pruned below block %d, and electrod needs every block; %s"
	return c.fail(Pruned, text, features.PruneHeight, pruningCure)
}

// expectation is the chain that the node must be on.
type expectation struct {
	firstBlock *chain.BlockHash
	met        atomic.Pointer[stamp] // when the node was last found on it
}

// Expect has the node's chain checked again whenever it has been away, and once a minute. While it is not the one that
// Check would accept, Status, BestHash and wallets' calls fail with WrongChain.
func (c *Client) Expect(firstBlock *chain.BlockHash) {
	c.expected.Store(&expectation{firstBlock: firstBlock})
}

// recheck fails unless the node is on the expected chain. It usually makes no call.
func (c *Client) recheck(ctx context.Context) error {
	expected := c.expected.Load()
	if expected == nil || c.presence.holds(expected.met.Load(), factsLife) {
		return nil
	}
	expected.met.Store(nil)
	if err := c.checkChain(ctx, expected.firstBlock); err != nil {
		return err
	}
	expected.met.Store(c.presence.stamp())
	return nil
}
