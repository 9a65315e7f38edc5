package daemon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"electrod/cmd/electrod/internal/config"
	"electrod/fetch"
	"electrod/fetch/peers"
	"electrod/fetch/through"
	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
)

const (
	// holdMargin is how many indexed blocks the node is made to keep, for a reorg while electrod is stopped.
	holdMargin = 100
	// holdStep is how far the hold moves at least. Each move flushes the index, and pruning flushes the node's coins.
	holdStep = 144
)

// setUpFetching dials nobody.
func (d *Daemon) setUpFetching() {
	c := d.config
	fetching := fetch.Config{
		Node: d.node, Memory: d.plan.rawBlockCache, ForStrangers: c.Pruning.FetchFor == config.Everyone,
		HeightOf: d.heightOf, Log: d.log,
	}
	switch c.Pruning.Fetch {
	case config.FetchThroughNode:
		d.through = through.New(d.node)
		fetching.Downloader = d.through
	case config.FetchFromPeers:
		first := d.node.Nodes()[0] // whose proxy counts, whichever node is in use
		d.peers = peers.NewPool(peers.Options{Node: first, Addresses: c.Pruning.Peers, Log: d.log})
		fetching.Downloader = d.peers
	}
	d.fetcher = fetch.New(fetching)
}

// heightOf finds a block in the index, which must be open.
func (d *Daemon) heightOf(hash chain.BlockHash) (chain.Height, error) {
	index := d.store.Snapshot()
	defer index.Release()
	return index.BlockHeight(hash)
}

// managePruning holds every node's pruning behind the index until ctx ends, if the settings say so.
func (d *Daemon) managePruning(ctx context.Context, tasks *sync.WaitGroup) {
	if !d.config.Pruning.Manage {
		return
	}
	for _, each := range d.node.Nodes() {
		tasks.Go(func() { d.holdPruning(ctx, each) })
	}
}

func (d *Daemon) holdPruning(ctx context.Context, n *node.Client) {
	const lookEvery, retryEvery = 250 * time.Millisecond, 5 * time.Second
	about := subject("pruning of " + n.URL())
	var held chain.Height
	var renewAt time.Time // since the node may have been replaced, or have been behind
	for {
		pause := lookEvery
		tip := d.indexedByAll(n)
		moved := tip-holdMargin >= held+holdStep || max(1, tip) < held
		if moved || time.Now().After(renewAt) {
			err := d.renewHold(ctx, n, &held, moved || renewAt.IsZero())
			renewAt = time.Now().Add(recheckEvery)
			switch {
			case err == nil:
				d.troubles.Report(about.fine("held from block %d", held))
			case ctx.Err() == nil && !isPassing(err):
				d.troubles.Report(about.warn("the node's pruning cannot be managed: %v", err))
			}
			if err != nil {
				pause = retryEvery
				renewAt = time.Now()
			}
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return
		}
	}
}

// renewHold tells the node what to keep, after moving that up to the index if asked to.
func (d *Daemon) renewHold(ctx context.Context, n *node.Client, held *chain.Height, move bool) error {
	if move {
		tip := d.indexedByAll(n)
		if err := d.saveWalletTxs(ctx); err != nil {
			return err
		}
		if err := d.store.Flush(); err != nil {
			return err
		}
		*held = max(1, tip-holdMargin)
	}
	return n.KeepFrom(ctx, *held)
}

// indexedHeight is 0 if there is no index.
func (d *Daemon) indexedHeight() chain.Height {
	anchor, _ := d.anchor() // an index that cannot be read is reported elsewhere
	return anchor.Tip.Height
}

// checkGap fails if the node has pruned blocks that the index needs, and they can come from nowhere else.
func (d *Daemon) checkGap(features node.Features) error {
	next := d.indexedHeight() + 1
	if features.PruneHeight <= next || d.fetcher.HasPrunedSource() {
		return nil
	}
	const text = "the node at %s has pruned blocks %d to %d, which are not indexed yet; %s"
	return node.NewError(node.Pruned, text, d.node.URL(), next, features.PruneHeight-1, node.PruningCure)
}

// refuseGap is checkGap for the start.
func (d *Daemon) refuseGap(ctx context.Context) error {
	return d.patiently(ctx, func() error {
		features, err := d.node.Features(ctx)
		if err != nil {
			return err
		}
		return d.checkGap(features)
	})
}

// checkPruning fails if the node is away.
func (d *Daemon) checkPruning(ctx context.Context, features node.Features) (status.Finding, error) {
	if err := d.checkGap(features); err != nil {
		return aboutPruning.fail(err), nil
	}
	if !features.PruneMode {
		return aboutPruning.fine("the node deletes no blocks"), nil
	}
	err := checkAllowed(ctx, d.node, d.pruningMethods())
	if node.FaultOf(err) == node.Forbidden {
		return aboutPruning.warn("%v", err), nil
	}
	if err != nil {
		return status.Finding{}, err
	}
	lock, err := d.node.PruneLock(ctx)
	return judgeHold(features, lock, d.config.Pruning.Manage), err
}

// pruningMethods are those that the settings call for beside a pruned node.
func (d *Daemon) pruningMethods() (methods []string) {
	p := d.config.Pruning
	if p.Manage {
		methods = append(methods, "listprunelocks", "pruneblockchain", "setprunelock")
	}
	switch p.Fetch {
	case config.FetchThroughNode:
		methods = append(methods, "getblockfrompeer", "getpeerinfo", "pruneblockchain")
	case config.FetchFromPeers:
		methods = append(methods, "getnetworkinfo", "getnodeaddresses")
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

const deleteLock = "bitcoin-cli setprunelock " + node.PruneLockName + " '{}'"

func judgeHold(features node.Features, lock node.PruneLock, manage bool) status.Finding {
	state := describePruning(features)
	switch {
	case lock.Set && !manage:
		const text = "pruning.manage is off, but electrod's lock still keeps the node from pruning block %d and later; " +
			"delete it with %s"
		return aboutPruning.warn(text, lock.From, deleteLock)
	case lock.Set:
		const text = "%s; electrod's lock keeps block %d and later, even while it is stopped, until you run %s"
		return aboutPruning.fine(text, state, lock.From, deleteLock)
	case manage && features.AutoPrune && !lock.Offered:
		finding := aboutPruning.warn("the node prunes by itself and has no prune locks, so pruning.manage cannot hold it")
		return withLines(finding, "prune=1")
	case manage:
		return aboutPruning.fine("%s; electrod has it prune behind the index", state)
	case features.AutoPrune:
		return aboutPruning.advise("%s; it may prune blocks before they are indexed, which pruning.manage prevents", state)
	}
	return aboutPruning.fine("%s", state)
}

func describePruning(features node.Features) string {
	if features.PruneHeight == 0 {
		return "the node is set to prune, and has every block so far"
	}
	return fmt.Sprintf("the node has pruned the blocks below %d", features.PruneHeight)
}

// pruningStage is how far a node has gone in deleting blocks.
type pruningStage int

const (
	keepsAll pruningStage = iota
	mayPrune
	hasPruned
)

func stageOf(features node.Features) pruningStage {
	switch {
	case features.PruneHeight > 0:
		return hasPruned
	case features.PruneMode:
		return mayPrune
	}
	return keepsAll
}

// logPruning tells of a node that has begun to prune. It gives the stage to pass the next time.
func (d *Daemon) logPruning(logged pruningStage) pruningStage {
	features := d.node.LastFeatures()
	stage := stageOf(features)
	switch {
	case stage <= logged:
	case stage == hasPruned && !d.fetcher.HasPrunedSource():
		const consequence = ", so a wallet can load an old transaction only if electrod has saved it; "
		d.log.Warn(describePruning(features) + consequence + node.PruningCure)
	default:
		d.log.Info(describePruning(features))
	}
	return stage
}

// pruningStatus is nil beside a node that deletes no blocks.
func (d *Daemon) pruningStatus() *status.Pruning {
	features := d.node.LastFeatures()
	if !features.PruneMode {
		return nil
	}
	settings := d.config.Pruning
	p := &status.Pruning{Height: features.PruneHeight, Managed: settings.Manage, Fetch: string(settings.Fetch)}
	if d.peers != nil {
		p.Peers = d.peers.Connected()
	}
	return p
}
