package node

import (
	"context"
	"sync/atomic"

	"electrod/internal/chain"
)

// Check fails with WrongChain unless the node is on the index's chain. firstBlock is the hash of the index's
// block 1, or nil if it has none: signets, and regtest chains, share a genesis block.
func (c *Client) Check(ctx context.Context, firstBlock *chain.BlockHash) error {
	network := c.network
	hashes, err := c.BlockHashes(ctx, 0, 2)
	switch {
	case err != nil:
		return err
	case len(hashes) == 0:
		return c.conn.fail(WarmingUp, "has no blocks yet")
	case hashes[0] != network.GenesisHash():
		const text = "is on %s, but network is %s; correct network or %s"
		return c.conn.fail(WrongChain, text, chain.DescribeGenesis(hashes[0]), network.Name, c.conn.urlSetting())
	}
	if err := c.probe().checkRules(ctx); err != nil {
		return err
	}
	if firstBlock == nil || len(hashes) == 1 || hashes[1] == *firstBlock {
		return nil
	}
	known, err := c.Knows(ctx, *firstBlock)
	if err != nil || known {
		return err
	}
	const text = "data_dir holds an index of another %s chain than the node at %s has; correct %s, or set another data_dir"
	return NewError(WrongChain, text, network.Name, c.URL(), c.conn.urlSetting())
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
	for _, member := range *c.members.Load() {
		member.Expect(firstBlock)
	}
}

// recheck fails unless the node is on the expected chain. It usually makes no call.
func (c *Client) recheck(ctx context.Context) error {
	expected := c.expected.Load()
	if expected == nil || c.conn.presence.holds(expected.met.Load(), factsLife) {
		return nil
	}
	expected.met.Store(nil)
	if err := c.Check(ctx, expected.firstBlock); err != nil {
		return err
	}
	expected.met.Store(c.conn.presence.stamp())
	return nil
}
