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
	Files // see LocalBlocks
	Spare // from a node that is not in use
	Peers // see BlockFetcher
)

// Transport says how the last block came.
func (c *Client) Transport() Transport { return Transport(c.transport.Load()) }

// Block fetches a block, stale or not, into the memory of into, and checks it against its hash.
// One that the node has pruned comes from wherever else it may.
func (c *Client) Block(ctx context.Context, hash chain.BlockHash, into *chain.Block) error {
	err := c.block(ctx, hash, into, checkTxIDs)
	if FaultOf(err) == Pruned {
		return c.prunedBlock(ctx, hash, into, err)
	}
	return err
}

// CheckedBlock is Block from the node in use alone. It also checks the witnesses, which only wallets need.
func (c *Client) CheckedBlock(ctx context.Context, hash chain.BlockHash, into *chain.Block) error {
	return c.block(ctx, hash, into, checkEveryByte)
}

// block is where every whole block comes from.
func (c *Client) block(ctx context.Context, hash chain.BlockHash, into *chain.Block, check blockCheck) error {
	if c.localBlock(hash, into, check) {
		return nil
	}
	raw, err := c.rawBlock(ctx, hash, into.Raw[:0])
	if err != nil {
		return err
	}
	if err := check(into, raw, hash); err != nil {
		return c.damagedBlock(hash, err)
	}
	return nil
}

// blockCheck parses raw, and fails unless it is the block that has the hash.
type blockCheck func(into *chain.Block, raw []byte, hash chain.BlockHash) error

func checkTxIDs(into *chain.Block, raw []byte, hash chain.BlockHash) error {
	if err := into.Parse(raw); err != nil {
		return err
	}
	if into.Hash != hash {
		return fmt.Errorf("its header is that of %s", into.Hash)
	}
	return nil
}

func checkEveryByte(into *chain.Block, raw []byte, hash chain.BlockHash) error {
	if err := checkTxIDs(into, raw, hash); err != nil {
		return err
	}
	return into.CheckWitnesses()
}

// rawBlock reads a block into raw's memory, unchecked.
func (c *Client) rawBlock(ctx context.Context, hash chain.BlockHash, raw []byte) ([]byte, error) {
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
	raw, err = c.callHex(ctx, raw, "getblock", hash, 0)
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
		return c.fail(Pruned, "has pruned block %s; %s", hash, PruningCure).in("getblock").of(hash)
	case c.hasGaps(ctx):
		const text = "runs on an assumeutxo snapshot and has yet to download block %s"
		return c.fail(MissingBlock, text, hash).in("getblock").of(hash)
	case strings.Contains(reason, "not found on disk"):
		return c.damagedBlock(hash, fmt.Errorf("it says %q", reason))
	}
	const text = "does not have block %s (%s); let it download that"
	return c.fail(MissingBlock, text, hash, reason).in("getblock").of(hash)
}

// hasGaps asks afresh, since a running node can load an assumeutxo snapshot.
func (c *Client) hasGaps(ctx context.Context) bool {
	var features Features
	_ = c.askGaps(ctx, &features) // a node that will not say is taken to have none
	return features.Gaps
}

func (c *Client) damagedBlock(hash chain.BlockHash, cause error) error {
	const cure = "check the node's disk, and restart the node with -reindex"
	return c.fail(DamagedBlock, "has a damaged copy of block %s (%w); %s", hash, cause, cure).in("getblock").of(hash)
}
