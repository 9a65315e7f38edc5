package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/panics"
	"electrod/node"
)

// Downloader gets blocks from the Bitcoin network. It must be safe for concurrent use.
type Downloader interface {
	// Fetch passes accept what comes as the block, one copy at a time, until it returns nil or ctx ends.
	// Its error says what has been in the way.
	Fetch(ctx context.Context, block chain.BlockID, accept func(raw []byte) error) error
}

const (
	// downloadPatience is how long peers have for a block, before the failure is reported.
	downloadPatience = 45 * time.Second
	// downloadsAtOnce bounds the blocks that are on their way for wallets.
	downloadsAtOnce = 8
)

var (
	// ErrNotTrusted comes with a Pruned fault, if the block would have been downloaded for a trusted client.
	ErrNotTrusted = errors.New("the client is not trusted")
	// ErrTooManyDownloads ends a request that has reached its caller's limit.
	ErrTooManyDownloads = errors.New("too many pruned blocks")
)

// IsOutOfReach reports whether bytes could not be had for their being pruned.
func IsOutOfReach(err error) bool {
	return node.FaultOf(err) == node.Pruned || errors.Is(err, ErrTooManyDownloads)
}

// HasPrunedSource reports whether there is anywhere to get what the node has pruned.
func (f *Fetcher) HasPrunedSource() bool { return f.downloader != nil || len(f.node.Nodes()) > 1 }

// isHidden reports whether a caller must be told that a node has pruned a block, even if the node has it again.
// It then has it because a trusted wallet needed it, which a stranger is not to learn.
func (f *Fetcher) isHidden(who caller.Caller, n *node.Client, hash chain.BlockHash) bool {
	if who.Trusted || f.forStrangers {
		return false
	}
	lowest := n.LastFeatures().PruneHeight
	if lowest == 0 {
		return false
	}
	height, err := f.heightOf(hash)
	return err == nil && height < lowest
}

// unlessHidden keeps a source of the node in use from the blocks that are hidden.
func (f *Fetcher) unlessHidden(source txSource) txSource {
	return func(ctx context.Context, who caller.Caller, locations []chain.TxLocation) (Txs, error) {
		isHidden := func(at chain.TxLocation) bool { return f.isHidden(who, f.node, at.Block) }
		visible := slices.DeleteFunc(slices.Clone(locations), isHidden)
		if len(visible) == 0 {
			return nil, nil
		}
		return source(ctx, who, visible)
	}
}

// download trusts the node for the block's height, and the peers for nothing.
func (f *Fetcher) download(parent context.Context, hash chain.BlockHash, into *chain.Block) error {
	place, err := f.node.Place(parent, hash)
	if err != nil {
		return err
	}
	if place == nil {
		return node.NewError(node.MissingBlock, "the node at %s does not know block %s", f.node.URL(), hash).Of(hash)
	}

	ctx, cancel := context.WithTimeout(parent, downloadPatience)
	defer cancel()
	err = f.downloader.Fetch(ctx, chain.BlockID{Height: place.Height, Hash: hash}, func(raw []byte) error {
		if err := checkTxIDs(into, raw, hash); err != nil {
			return err
		}
		return into.CheckFromStranger(f.node.Network().HasSegwit(place.Height))
	})
	switch {
	case err == nil:
		f.noteSource(Peers)
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case node.FaultOf(err) != 0:
		return err
	}
	const text = "the node has pruned block %d, and no peer has sent it: %v"
	return node.NewError(node.NotFetched, text, place.Height, err).Of(hash)
}

// checkMayDownload returns the node's refusal of a pruned block, unless that may be downloaded for the caller.
func (f *Fetcher) checkMayDownload(who caller.Caller, refusal error) error {
	switch {
	case f.downloader == nil:
		if who.Trusted && who.Purpose >= caller.Browsing {
			const text = "a wallet could not load a transaction, since the node has pruned its block; "
			f.logRefusal.Do(func() { f.log.Warn(text + node.PruningCure) })
		}
		return refusal
	case !who.Trusted && !f.forStrangers:
		return fmt.Errorf("%w: %w", ErrNotTrusted, refusal)
	case !who.TakeDownload():
		return ErrTooManyDownloads
	}
	return nil
}

// downloadFor gets a block for a wallet. A download that has begun goes on to save what is wanted of the block even
// if the wallet gives up, so that its next try needs no peer.
func (f *Fetcher) downloadFor(
	ctx context.Context, who caller.Caller, hash chain.BlockHash, refusal error, save func(block []byte),
) ([]byte, error) {
	if err := f.checkMayDownload(who, refusal); err != nil {
		return nil, err
	}
	select {
	case f.downloads <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	var block []byte
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer func() { <-f.downloads }()
		defer panics.Recover(&err)
		fetch := func(into *chain.Block) error {
			if _, err := f.node.AskPruneHeight(f.life); err != nil { // by which the block is hidden
				return err
			}
			return f.download(f.life, hash, into)
		}
		block, err = f.blocks.load("peers", blockKey{hash, who.Trusted}, fetch)
		if err == nil {
			save(block)
		}
	}()
	select {
	case err := <-done:
		return block, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
