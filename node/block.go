package node

import (
	"context"
	"fmt"
	"strings"

	"electrod/internal/chain"
)

// Transport is a way of fetching blocks.
type Transport uint32

// The transports.
const (
	NoTransport Transport = iota // no block has been fetched yet
	REST
	RPC
)

// Transport says how the last block came.
func (c *Client) Transport() Transport { return Transport(c.transport.Load()) }

// RawBlock reads a block, stale or not, into raw's memory, unchecked.
func (c *Client) RawBlock(ctx context.Context, hash chain.BlockHash, raw []byte) ([]byte, error) {
	features, err := c.Features(ctx)
	if err != nil {
		return nil, err
	}
	if features.REST {
		block, found, err := c.getBytes(ctx, raw, blockRoute, hash.String(), "")
		if err != nil {
			return nil, err
		}
		if found {
			c.transport.Store(uint32(REST))
			return block, nil
		}
	}
	raw, err = c.conn.callHex(ctx, raw, "getblock", hash, 0)
	if hasCode(err, codeMisc, codeNotFound) {
		reason, _ := Rejection(err)
		return nil, c.unavailableBlock(ctx, hash, reason)
	}
	if err != nil {
		return nil, err
	}
	c.transport.Store(uint32(RPC))
	return raw, nil
}

// unavailableBlock sorts the node's reasons for not sending a block.
func (c *Client) unavailableBlock(ctx context.Context, hash chain.BlockHash, reason string) error {
	switch {
	case strings.Contains(reason, "pruned"):
		c.doubtFeatures()
		return c.PrunedBlock(hash)
	case c.probe().hasGaps(ctx):
		const text = "runs on an assumeutxo snapshot and has yet to download block %s"
		return c.conn.fail(MissingBlock, text, hash).in("getblock").Of(hash)
	case strings.Contains(reason, "not found on disk"):
		return c.DamagedBlock(ctx, hash, fmt.Errorf("it says %q", reason))
	}
	const text = "does not have block %s (%s); let it download that"
	return c.conn.fail(MissingBlock, text, hash, reason).in("getblock").Of(hash)
}

// hasGaps asks afresh, since a running node can load an assumeutxo snapshot.
func (p prober) hasGaps(ctx context.Context) bool {
	var features Features
	_ = p.askGaps(ctx, &features) // a node that will not say is taken to have none
	return features.Gaps
}

// PruningCure says how to get the blocks that a node has pruned.
const PruningCure = `set pruning.fetch = "peers" to download such blocks, or add a [[fallback]] that has them`

// PrunedBlock describes a block that the node has deleted.
func (c *Client) PrunedBlock(hash chain.BlockHash) error {
	return c.conn.fail(Pruned, "has pruned block %s; %s", hash, PruningCure).in("getblock").Of(hash)
}

// DamagedBlock describes a block of the node's that has failed a check. It does not blame the disk for a block that
// is not Bitcoin's.
func (c *Client) DamagedBlock(ctx context.Context, hash chain.BlockHash, cause error) error {
	if err := c.probe().checkHeaderSize(ctx, hash); FaultOf(err) == WrongChain {
		return err
	}
	const cure = "check the node's disk, and restart the node with -reindex"
	return c.conn.fail(DamagedBlock, "has a damaged copy of block %s (%w); %s", hash, cause, cure).in("getblock").Of(hash)
}
