package node

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"electrod/internal/caller"
	"electrod/internal/chain"
)

// Features is what the node says that it offers. What it will not say is taken to be as on a default node.
type Features struct {
	Btcd bool // its calls take fewer arguments than Core's

	REST         bool // /rest/block
	BlockPart    bool // /rest/blockpart, since Core 31
	SpentOutputs bool // /rest/spenttxouts, since Core 30 and Knots 29

	TxIndex       bool
	TxIndexSynced bool

	PruneMode   bool         // it may delete blocks
	AutoPrune   bool         // it does so by itself; with prune=1 it waits to be told
	PruneHeight chain.Height // its lowest block; 0 if it has deleted none
	Gaps        bool         // it runs on an assumeutxo snapshot, and is still downloading older blocks
	BlocksOnly  bool         // localrelay is off: it takes no unconfirmed transactions from peers
	Peerless    bool         // it has no connection to its network. That is never said of regtest
}

// doubtedFeaturesLife keeps calls that fail again and again from multiplying the questions.
const doubtedFeaturesLife = time.Second

// knownFeatures is one answer of the node's.
type knownFeatures struct {
	Features
	asked   *stamp
	doubted atomic.Bool
}

type featureCache struct {
	known  atomic.Pointer[knownFeatures]
	asking *semaphore.Weighted
}

// Features gives what the node offers. The node is asked again when it has been away, and once a minute.
func (c *Client) Features(ctx context.Context) (Features, error) {
	if features, ok := c.freshFeatures(); ok {
		return features, nil
	}
	if err := c.features.asking.Acquire(ctx, 1); err != nil {
		return Features{}, err
	}
	defer c.features.asking.Release(1)
	if features, ok := c.freshFeatures(); ok {
		return features, nil
	}
	return c.AskFeatures(ctx)
}

func (c *Client) freshFeatures() (Features, bool) {
	known := c.features.known.Load()
	if known == nil {
		return Features{}, false
	}
	life := factsLife
	if known.doubted.Load() || known.Peerless { // peers may come at any moment
		life = doubtedFeaturesLife
	}
	return known.Features, c.conn.presence.holds(known.asked, life)
}

// QueuedFeatures is Features for a wallet.
func (c *Client) QueuedFeatures(ctx context.Context, who caller.Caller) (Features, error) {
	if features, ok := c.freshFeatures(); ok {
		return features, nil
	}
	return Queued(ctx, c, who, c.Features)
}

// LastFeatures is what the node said last, however long ago. It makes no call.
func (c *Client) LastFeatures() Features {
	known := c.features.known.Load()
	if known == nil {
		return Features{}
	}
	return known.Features
}

// doubtFeatures has the node asked again soon, because something that it offered has failed.
func (c *Client) doubtFeatures() {
	if known := c.features.known.Load(); known != nil {
		known.doubted.Store(true)
	}
}

// AskFeatures is Features without the cache.
func (c *Client) AskFeatures(ctx context.Context) (Features, error) {
	known := new(knownFeatures)
	if err := c.probe().askPruning(ctx, &known.Features); err != nil {
		return Features{}, err
	}
	known.asked = c.conn.presence.stamp() // only now, since that answer may have been the return
	for _, ask := range []func(context.Context, *Features) error{c.probe().askGaps, c.probe().askRelay,
		c.probe().askTxIndex, c.probe().askREST} {
		err := ask(ctx, &known.Features)
		if err != nil && !Declined(err) {
			return Features{}, err
		}
	}
	if known.Gaps { // it then gives the snapshot's height, and has deleted none of the blocks below that
		known.PruneHeight = 0
	}
	c.features.known.Store(known)
	return known.Features, nil
}

// AskPruneHeight is Features.PruneHeight without the cache, which it brings up to date.
func (c *Client) AskPruneHeight(ctx context.Context) (chain.Height, error) {
	features, err := c.Features(ctx)
	if err != nil || !features.PruneMode || features.Gaps {
		return 0, err
	}
	known := features.PruneHeight
	if err := c.probe().askPruning(ctx, &features); err != nil || features.PruneHeight == known {
		return known, err
	}
	features, err = c.AskFeatures(ctx)
	return features.PruneHeight, err
}

// prober asks the node one thing about itself at a time.
type prober struct{ client *Client }

func (c *Client) probe() prober { return prober{c} }

func (p prober) askPruning(ctx context.Context, f *Features) error {
	info, err := call[struct {
		Pruned      bool
		PruneHeight chain.Height
		Automatic   bool `json:"automatic_pruning"`
	}](ctx, p.client, "getblockchaininfo")
	f.PruneMode = info.Pruned
	f.AutoPrune = info.Automatic
	f.PruneHeight = info.PruneHeight
	return err
}

func (p prober) askGaps(ctx context.Context, f *Features) error {
	info, err := call[struct{ ChainStates []struct{ Validated bool } }](ctx, p.client, "getchainstates")
	for _, state := range info.ChainStates {
		f.Gaps = f.Gaps || !state.Validated
	}
	return err
}

func (p prober) askRelay(ctx context.Context, f *Features) error {
	info, err := call[struct {
		LocalRelay  *bool
		Connections int
	}](ctx, p.client, "getnetworkinfo")
	f.Btcd = hasCode(err, codeMisc) // "unimplemented", which Core never says
	f.BlocksOnly = info.LocalRelay != nil && !*info.LocalRelay
	f.Peerless = err == nil && info.Connections == 0 && p.client.network != chain.Regtest
	return err
}

func (p prober) askTxIndex(ctx context.Context, f *Features) error {
	indexes, err := call[map[string]struct{ Synced bool }](ctx, p.client, "getindexinfo")
	if !Declined(err) {
		index, found := indexes["txindex"]
		f.TxIndex = found
		f.TxIndexSynced = index.Synced
		return err
	}
	// btcd lacks that call, and an rpcwhitelist may. Both kinds of node say why they cannot find a transaction.
	_, err = call[string](ctx, p.client, "getrawtransaction", chain.TxID{}, 0)
	if hasCode(err, codeNotFound) {
		reason, _ := Rejection(err)
		f.TxIndex = !strings.Contains(reason, "-txindex")
		f.TxIndexSynced = f.TxIndex && !strings.Contains(reason, "being indexed")
	}
	return err
}

func (p prober) askREST(ctx context.Context, f *Features) (err error) {
	genesis := p.client.network.GenesisHash()
	f.REST, err = p.servesRoute(ctx, blockRoute, genesis, "")
	if err != nil || !f.REST {
		return err
	}
	f.BlockPart, err = p.servesRoute(ctx, blockPartRoute, genesis, "?offset=0&size=80")
	if err != nil {
		return err
	}
	f.SpentOutputs, err = p.servesRoute(ctx, spentOutputsRoute, genesis, "")
	return err
}
