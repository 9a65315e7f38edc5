package node

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"electrod/internal/chain"
)

// PruneLockName is what Knots lists electrod's prune lock as.
const PruneLockName = "electrod"

// PruneLock is electrod's lock on a node's blocks.
type PruneLock struct {
	Offered bool // only Knots has prune locks
	Set     bool
	From    chain.Height // the lowest block that it keeps
}

// Pruner holds the node's pruning back.
type Pruner struct{ client *Client }

// Pruner gives that part of the Client.
func (c *Client) Pruner() Pruner { return Pruner{c} }

// PruneLock reads the lock.
func (p Pruner) PruneLock(ctx context.Context) (PruneLock, error) {
	list, err := call[struct {
		Locks []struct {
			ID     string
			Height []chain.Height
		} `json:"prune_locks"`
	}](ctx, p.client, "listprunelocks")
	if Declined(err) {
		return PruneLock{}, nil
	}
	for _, lock := range list.Locks {
		if lock.ID == PruneLockName && len(lock.Height) > 0 {
			return PruneLock{Offered: true, Set: true, From: lock.Height[0]}, nil
		}
	}
	return PruneLock{Offered: true}, err
}

// KeepFrom lets the node prune the blocks below a height, and as far as it can be held, no others. It moves the lock
// if the node has those, and prunes if the node waits to be told. It does nothing to a node on another chain.
func (p Pruner) KeepFrom(ctx context.Context, height chain.Height) error {
	at, err := p.client.Status(ctx) // which checks the chain
	if err != nil {
		return err
	}
	features, err := p.client.Features(ctx)
	if err != nil || !features.PruneMode {
		return err
	}
	// A lock below what is gone would only keep the blocks that are fetched through the node.
	if err := p.moveLock(ctx, max(height, features.PruneHeight)); err != nil {
		return err
	}
	last := min(height-1, at.Height)
	if features.AutoPrune || features.Gaps || last <= features.PruneHeight {
		return nil
	}
	return p.client.Prune(ctx, last)
}

// Prune has the node delete its files that hold no block above a height.
func (c *Client) Prune(ctx context.Context, last chain.Height) error {
	const flushTime = 30 * time.Minute // the node first writes out its cache of coins
	_, err := callWithin[chain.Height](ctx, c, flushTime, "pruneblockchain", last)
	c.doubtFeatures()
	reason, _ := Rejection(err)
	if strings.Contains(reason, "too short for pruning") {
		return nil
	}
	return err
}

func (p Pruner) moveLock(ctx context.Context, height chain.Height) error {
	lock, err := p.PruneLock(ctx)
	if err != nil || !lock.Offered || (lock.Set && lock.From == height) {
		return err
	}
	details := map[string]any{"desc": "blocks that electrod needs", "height": []chain.Height{height}, "sync": true}
	_, err = call[json.RawMessage](ctx, p.client, "setprunelock", PruneLockName, details)
	return err
}
