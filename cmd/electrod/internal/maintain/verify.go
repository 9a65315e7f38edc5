package maintain

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"

	"electrod/cmd/electrod/internal/admin"
	"electrod/internal/chain"
	"electrod/node"
	"electrod/store"
	"electrod/sync/live"
	"electrod/sync/tweaks"
)

// maxPreview bounds how far behind the node an index may be, since the blocks in between are held in memory.
const maxPreview = 50

// Verify checks the index against itself, against the node's coins, and against a sample of its blocks.
func (m *Maintainer) Verify(ctx context.Context, sample int, out io.Writer) error {
	if err := m.Dir.NeedIndex(); err != nil {
		return err
	}
	if err := m.checkChain(ctx); err != nil {
		return err
	}
	// The node goes first, so that a running server has its block by the time the index is opened.
	m.Log.Info("asking the node to count its coins, which takes minutes on mainnet")
	var stats *node.CoinStats
	err := m.Nodes.Monitor.RetryWhileAway(ctx, func() (err error) {
		stats, err = m.Nodes.Client.CoinStats(ctx)
		return err
	})
	if err != nil {
		return err
	}
	index, err := m.openToRead(ctx)
	if err != nil {
		return err
	}
	defer index.Close()
	snap := index.Snapshot()
	defer snap.Release()
	v := verifier{snap: snap, node: m.Nodes.Client, monitor: m.Nodes.Monitor, log: m.Log, out: out}
	v.source = live.BlockSource{Ctx: ctx, Fetcher: m.Nodes.Fetcher}
	v.tweaks = &tweaks.Builder{Store: index, Source: m.Nodes.Fetcher, Network: m.Config.Network}
	if err := v.checkCoins(ctx, stats); err != nil {
		return err
	}
	return v.checkBlocks(ctx, sample)
}

// openToRead prefers a checkpoint, since a server that is folding may not leave its
// own files alone for as long as opening them all takes. Once open, they need no names.
func (m *Maintainer) openToRead(ctx context.Context) (*store.Store, error) {
	dir := m.Config.DataDir
	checkpoint, release, err := admin.BorrowCheckpoint(ctx, dir)
	if err == nil {
		defer release()
		m.Log.Info("reading a checkpoint of the running server's index")
		dir = checkpoint
	}
	return store.OpenReadOnly(ctx, dir, m.StoreOptions)
}

// verifier checks one state of the index, and prints a line for each check that passes.
type verifier struct {
	snap   *store.Snapshot
	node   *node.Client
	source store.BlockSource
	tweaks *tweaks.Builder
	log    *slog.Logger
	out    io.Writer
	// monitor waits for the node, so that a full work queue does not undo hours of checking.
	monitor *node.Monitor
}

func (v *verifier) say(format string, args ...any) { _, _ = fmt.Fprintf(v.out, format+"\n", args...) }

// checkCoins reads the whole index, and compares its coins with the node's count, if there is one.
func (v *verifier) checkCoins(ctx context.Context, stats *node.CoinStats) (err error) {
	var change store.Totals
	if stats != nil { // first, since it refuses an index that is far from the node's tip
		err = v.monitor.RetryWhileAway(ctx, func() (err error) {
			change, err = v.changeTo(ctx, stats)
			return err
		})
		if err != nil {
			return err
		}
	}
	totals, err := v.snap.Check(ctx, func(part string) { v.log.Info("checking " + part) })
	if err != nil {
		return err
	}
	tip := v.snap.Tip()
	const agrees = "ok: the index agrees with itself: %d blocks after genesis, %d transactions, %d coins"
	v.say(agrees, tip.Height, tip.Next, totals.Coins)
	if stats == nil {
		v.say("skipped: the node has no gettxoutsetinfo to compare the coins with")
		return nil
	}

	coins := totals.Coins + change.Coins
	value := totals.Value + change.Value
	if coins != stats.Coins || value != stats.Value {
		return fmt.Errorf("%w: at block %d it has %d coins worth %d satoshis, and the node %d worth %d",
			store.ErrDamaged, stats.Height, coins, value, stats.Coins, stats.Value)
	}
	v.say("ok: at block %d the index and the node both have %d coins worth %d satoshis", stats.Height, coins, value)
	return nil
}

// checkBlocks works out a random sample of the node's blocks again.
func (v *verifier) checkBlocks(ctx context.Context, sample int) error {
	var features node.Features
	err := v.monitor.RetryWhileAway(ctx, func() (err error) {
		features, err = v.node.AskFeatures(ctx)
		return err
	})
	if err != nil {
		return err
	}
	first := max(1, features.PruneHeight)
	shuffled := rand.Perm(max(0, int(v.snap.Tip().Height-first)+1))
	checked := 0
	for _, i := range shuffled[:min(sample, len(shuffled))] {
		err := v.monitor.RetryWhileAway(ctx, func() error { return v.checkBlock(ctx, first+chain.Height(i)) })
		if node.FaultOf(err) == node.Pruned { // meanwhile
			continue
		}
		if err != nil {
			return err
		}
		checked++
	}
	v.say("ok: %d blocks, worked out again from the node's data, match the index", checked)
	if first > 1 {
		v.say("skipped: the node has pruned the blocks below %d, so none of those was worked out again", first)
	}
	return nil
}

func (v *verifier) checkBlock(ctx context.Context, height chain.Height) error {
	if err := v.snap.CheckBlock(height, v.source); err != nil {
		return err
	}
	return v.tweaks.Verify(ctx, v.snap, height)
}

// changeTo is what the index's totals would gain in moving from its tip to the block that the node counted at.
func (v *verifier) changeTo(ctx context.Context, stats *node.CoinStats) (store.Totals, error) {
	gap := int(stats.Height - v.snap.Tip().Height)
	switch {
	case gap > maxPreview, gap < -maxPreview, v.snap.ResumeState() != nil:
		return store.Totals{}, v.notNear(stats)
	case gap > 0:
		return v.changeForward(ctx, stats, gap)
	default:
		return v.changeBackward(stats)
	}
}

func (v *verifier) changeForward(ctx context.Context, stats *node.CoinStats, gap int) (change store.Totals, err error) {
	tip := v.snap.Tip()
	hashes, err := v.node.BlockHashes(ctx, tip.Height, gap+1)
	if err != nil {
		return change, err
	}
	if len(hashes) <= gap || hashes[0] != tip.Hash || hashes[gap] != stats.Block {
		return change, v.notNear(stats)
	}
	err = v.snap.Preview(hashes[1:], v.source, func(e *store.Effect) { change.Add(e, +1) })
	return change, err
}

func (v *verifier) changeBackward(stats *node.CoinStats) (change store.Totals, err error) {
	hash, err := v.snap.BlockHash(stats.Height)
	if err != nil {
		return change, err
	}
	if hash != stats.Block {
		return change, v.notNear(stats)
	}
	for h := v.snap.Tip().Height; h > stats.Height; h-- {
		effect, err := v.snap.Effect(h, v.source)
		if err != nil {
			return change, err
		}
		change.Add(effect, -1)
	}
	return change, nil
}

func (v *verifier) notNear(stats *node.CoinStats) error {
	const cure = "run electrod index, then verify again"
	height := v.snap.Tip().Height
	return fmt.Errorf("the index, at height %d, is not near the node's tip at %d; %s", height, stats.Height, cure)
}
