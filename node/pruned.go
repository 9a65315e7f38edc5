package node

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"electrod/internal/chain"
)

// PruningCure says how to get the blocks that a node has pruned.
const PruningCure = `set pruning.fetch = "peers" to download such blocks, or add a [[fallback]] that has them`

// BlockFetcher gets blocks from the Bitcoin network. It must be safe for concurrent use.
type BlockFetcher interface {
	// Fetch passes accept what comes as the block, one copy at a time, until it returns nil or ctx ends.
	// Its error says what has been in the way.
	Fetch(ctx context.Context, hash chain.BlockHash, accept func(raw []byte) error) error
}

// Fetching says how blocks come that no node has any longer.
type Fetching struct {
	Fetcher      BlockFetcher
	ForStrangers bool // and not only for the index and for trusted clients
}

// FetchPruned has such blocks fetched from now on.
func (c *Client) FetchPruned(f Fetching) { c.fetching.Store(&f) }

const (
	// fetchPatience is how long peers have for a block, before the failure is reported.
	fetchPatience = 45 * time.Second
	// fetchesAtOnce bounds the blocks that are on their way for wallets.
	fetchesAtOnce = 8
)

// spares are the other nodes that are thought to be there.
func (c *Client) spares() (spares []*Client) {
	for _, member := range *c.members.Load() {
		if member.URL() != c.URL() && !member.presence.away.Load() {
			spares = append(spares, member)
		}
	}
	return spares
}

// prunedBlock gets a block for the index. It returns the node's refusal if there is nowhere else to ask.
func (c *Client) prunedBlock(ctx context.Context, hash chain.BlockHash, into *chain.Block, refusal error) error {
	for _, spare := range c.spares() {
		err := spare.CheckedBlock(ctx, hash, into)
		if err == nil {
			c.transport.Store(uint32(Spare))
			return nil
		}
	}
	fetching := c.fetching.Load()
	if fetching == nil {
		return refusal
	}
	return c.fetch(ctx, fetching.Fetcher, hash, into)
}

// fetch trusts the node for the block's height, and the peers for nothing.
func (c *Client) fetch(parent context.Context, from BlockFetcher, hash chain.BlockHash, into *chain.Block) error {
	place, err := c.Place(parent, hash)
	if err != nil {
		return err
	}
	if place == nil {
		return c.fail(MissingBlock, "does not know block %s", hash).of(hash)
	}
	height := place.Height
	ctx, cancel := context.WithTimeout(parent, fetchPatience)
	defer cancel()
	err = from.Fetch(ctx, hash, func(raw []byte) error {
		if err := checkTxIDs(into, raw, hash); err != nil {
			return err
		}
		return into.CheckFromStranger(c.network.HasSegwit(height))
	})
	switch {
	case err == nil:
		c.transport.Store(uint32(Peers))
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case FaultOf(err) != 0:
		return err
	}
	return NewError(NotFetched, "the node has pruned block %d, and no peer has sent it: %v", height, err).of(hash)
}

// ErrTooManyFetches ends a request that has reached the limit of LimitFetches.
var ErrTooManyFetches = errors.New("too many pruned blocks")

type fetchesLeftKey struct{}

// LimitFetches bounds the blocks that one request may have fetched from peers.
func LimitFetches(ctx context.Context, limit int) context.Context {
	left := new(atomic.Int64)
	left.Store(int64(limit))
	return context.WithValue(ctx, fetchesLeftKey{}, left)
}

// fromPeers gets a block for a wallet, or returns the node's refusal if that wallet may not have one fetched.
// A fetch that has begun goes on to keep the block even if the wallet gives up, so that its next try needs no peer.
func (f *TxFetcher) fromPeers(ctx context.Context, hash chain.BlockHash, refusal error, keep func(block []byte)) (
	[]byte, error,
) {
	c := f.client
	fetching := c.fetching.Load()
	if fetching == nil {
		return nil, refusal
	}
	if callerOf(ctx).stranger && !fetching.ForStrangers {
		return nil, fmt.Errorf("%w: %w", ErrNotTrusted, refusal)
	}
	left, limited := ctx.Value(fetchesLeftKey{}).(*atomic.Int64)
	if limited && left.Add(-1) < 0 {
		return nil, ErrTooManyFetches
	}
	select {
	case f.fetches <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	done := make(chan outcome[[]byte], 1)
	go func() {
		var o outcome[[]byte]
		defer func() { done <- o }()
		defer func() { <-f.fetches }()
		defer recoverInto(&o.err)
		fetch := func(into *chain.Block) error { return c.fetch(c.life, fetching.Fetcher, hash, into) }
		o.result, o.err = f.blocks.load("peers", hash, fetch)
		if o.err == nil {
			keep(o.result)
		}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// ErrNotTrusted comes with a Pruned fault, if the block would have been fetched for a trusted client.
var ErrNotTrusted = errors.New("the client is not trusted")
