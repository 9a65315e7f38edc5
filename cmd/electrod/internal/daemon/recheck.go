package daemon

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
)

const (
	// recheckEvery is for what changes unannounced: a running node can prune, and a certificate runs out.
	recheckEvery = time.Minute
	// recheckCallsEvery replaces it while the whitelist is in doubt. A quick restart that mends that may go unnoticed.
	recheckCallsEvery = 5 * time.Second
	// recheckAtMostEvery keeps requests that fail again and again from multiplying the checks.
	recheckAtMostEvery = time.Second
)

// rechecks is what a server knows about when to check the node again, and for what.
type rechecks struct {
	wake        chan struct{}
	calls       atomic.Bool                     // the node's whitelist may have changed
	knownPruned atomic.Bool                     // a request has met a pruned block before
	zmqDown     atomic.Bool                     // its address cannot be reached
	badBlock    atomic.Pointer[chain.BlockHash] // that the node could not give a wallet
}

// suspectNode has the node checked soon. It never blocks.
func (d *Daemon) suspectNode() {
	d.rechecks.calls.Store(true)
	select {
	case d.rechecks.wake <- struct{}{}:
	default:
	}
}

// noteNodeFault takes a lasting fault that a wallet's request has met. The checks find any that is not of one block.
func (d *Daemon) noteNodeFault(fault *node.Error) {
	ofOneBlock := fault.Fault == node.DamagedBlock || fault.Fault == node.MissingBlock
	if ofOneBlock && d.rechecks.badBlock.CompareAndSwap(nil, &fault.Block) {
		d.troubles.Report(aboutBlocks.fail(fault))
	}
	isNews := fault.Fault != node.Pruned || d.rechecks.knownPruned.CompareAndSwap(false, true)
	if !ofOneBlock && isNews {
		d.suspectNode()
	}
}

// watchNode checks the node until ctx ends. The index must be open.
func (d *Daemon) watchNode(ctx context.Context) {
	d.node.OnReturn(d.suspectNode)
	d.rechecks.calls.Store(true)
	settled := false
	pruning := keepsAll
	for {
		d.recheckNode(ctx, settled)
		pruning = d.logPruning(pruning)
		if err := wait.Sleep(ctx, recheckAtMostEvery); err != nil {
			return
		}
		pause := recheckEvery
		if d.rechecks.calls.Load() {
			pause = recheckCallsEvery
		}
		select {
		case <-d.rechecks.wake:
			settled = false
		case <-time.After(pause):
			settled = pause == recheckEvery
		case <-ctx.Done():
			return
		}
	}
}

// recheckNode leaves a finding as it was if the node cannot be asked. The monitor tells of that.
// A node that is not settled may just have started, and have had no time to find peers.
func (d *Daemon) recheckNode(ctx context.Context, settled bool) {
	d.recheckCalls(ctx)
	findings, _ := d.checkSettings(ctx, d.expectIndexedChain())
	at, err := d.node.Status(ctx)
	if err == nil {
		findings = append(findings, judgeTip(at), d.checkDisk(at.Size, d.inFirstSync()))
	}
	for _, finding := range findings {
		premature := !settled && subject(finding.Subject) == aboutPeers && finding.Severity != status.Fine
		if !premature {
			d.troubles.Report(finding)
		}
	}
	d.recheckBadBlock(ctx)
	if address, _, err := d.node.ZMQEndpoint(ctx); err == nil {
		d.rechecks.zmqDown.Store(address != "" && dialZMQ(ctx, address) != nil)
	}
}

func (d *Daemon) recheckCalls(ctx context.Context) {
	if !d.rechecks.calls.Swap(false) {
		return
	}
	finding, err := d.checkCalls(ctx)
	if err != nil || finding.Severity != status.Fine {
		d.rechecks.calls.Store(true)
	}
	if err == nil {
		d.troubles.Report(finding)
	}
}

// expectIndexedChain holds the node to the index's block 1, which a new index lacks at the start. It returns its hash.
func (d *Daemon) expectIndexedChain() *chain.BlockHash {
	snap := d.store.Snapshot()
	defer snap.Release()
	firstBlock, err := snap.BlockHash(1)
	if err != nil {
		return nil
	}
	d.node.Expect(&firstBlock)
	return &firstBlock
}

func (d *Daemon) recheckBadBlock(ctx context.Context) {
	hash := d.rechecks.badBlock.Load()
	if hash == nil {
		return
	}
	if _, err := d.heightOf(*hash); !errors.Is(err, store.ErrNotFound) { // or else it has left the chain
		err := d.fetcher.NodesBlock(ctx, *hash, new(chain.Block))
		if err != nil {
			return
		}
	}
	d.troubles.Report(aboutBlocks.fine("mended"))
	d.rechecks.badBlock.Store(nil)
}

// watchCertificate does nothing unless a port needs one.
func (d *Daemon) watchCertificate(ctx context.Context) {
	for d.usesTLS() {
		finding, _ := d.checkCertificate()
		d.troubles.Report(finding)
		if err := wait.Sleep(ctx, recheckEvery); err != nil {
			return
		}
	}
}
