package daemon

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"

	"electrod/internal/chain"
	"electrod/node"
	"electrod/store"
	"electrod/sync/live"
)

// maxPreview bounds how far behind the node an index may be, since the blocks in between are held in memory.
const maxPreview = 50

// Verify checks the index against itself, against the node's coins, and against a sample of its blocks.
func (d *Daemon) Verify(ctx context.Context, sample int, out io.Writer) error {
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error {
		if err := d.needIndex(); err != nil {
			return err
		}
		if err := d.checkChain(ctx); err != nil {
			return err
		}
		// The node goes first, so that a running server has its block by the time the index is opened.
		d.log.Info("asking the node to count its coins, which takes minutes on mainnet")
		stats, err := d.node.CoinStats(ctx)
		if err != nil {
			return err
		}
		if err := d.openToRead(ctx); err != nil {
			return err
		}
		snap, source := d.store.Snapshot(), live.BlockSource{Ctx: ctx, Node: d.node, Txs: d.txs}
		defer snap.Release()
		say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }

		var toStats store.Totals
		if stats != nil {
			if toStats, err = d.changeTo(ctx, snap, stats, source); err != nil {
				return err
			}
		}
		totals, err := snap.Check(ctx, func(part string) { d.log.Info("checking " + part) })
		if err != nil {
			return err
		}
		tip := snap.Tip()
		say("ok: the index agrees with itself: %d blocks after genesis, %d transactions, %d coins", tip.Height, tip.Next, totals.Coins)

		switch coins, value := totals.Coins+toStats.Coins, totals.Value+toStats.Value; {
		case stats == nil:
			say("skipped: the node has no gettxoutsetinfo to compare the coins with")
		case coins != stats.Coins || value != stats.Value:
			return fmt.Errorf("%w: at block %d it has %d coins worth %d satoshis, and the node %d worth %d",
				store.ErrDamaged, stats.Height, coins, value, stats.Coins, stats.Value)
		default:
			say("ok: at block %d the index and the node both have %d coins worth %d satoshis", stats.Height, coins, value)
		}

		heights := rand.Perm(int(tip.Height))[:min(sample, int(tip.Height))]
		for _, h := range heights {
			if err := snap.CheckBlock(chain.Height(h+1), source); err != nil {
				return err
			}
		}
		say("ok: %d blocks, worked out again from the node's data, match the index", len(heights))
		return nil
	})
}

// openToRead prefers a checkpoint, since a server that is folding may not leave its
// own files alone for as long as opening them all takes. Once open, they need no names.
func (d *Daemon) openToRead(ctx context.Context) (err error) {
	dir := d.config.DataDir
	if checkpoint, release, err := d.borrowCheckpoint(ctx); err == nil {
		defer release()
		d.log.Info("reading a checkpoint of the running server's index")
		dir = checkpoint
	}
	d.store, err = store.OpenReadOnly(ctx, dir, d.plan.store)
	return err
}

// changeTo is what the index's totals would gain in moving from its tip to the block that the node counted at.
func (d *Daemon) changeTo(ctx context.Context, snap *store.Snapshot, stats *node.CoinStats, source store.BlockSource) (change store.Totals, err error) {
	tip := snap.Tip()
	apart := fmt.Errorf("the index, at height %d, is not near the node's tip at %d; run electrod index, then verify again", tip.Height, stats.Height)
	if gap := int(stats.Height - tip.Height); gap > maxPreview || gap < -maxPreview || snap.ResumeState() != nil {
		return change, apart
	} else if gap > 0 {
		hashes, err := d.node.BlockHashes(ctx, tip.Height, gap+1)
		if err != nil {
			return change, err
		} else if len(hashes) <= gap || hashes[0] != tip.Hash || hashes[gap] != stats.Block {
			return change, apart
		}
		err = snap.Preview(hashes[1:], source, func(e *store.Effect) { change.Add(e, +1) })
		return change, err
	}
	if hash, err := snap.BlockHash(stats.Height); err != nil {
		return change, err
	} else if hash != stats.Block {
		return change, apart
	}
	for h := tip.Height; h > stats.Height; h-- {
		effect, err := snap.Effect(h, source)
		if err != nil {
			return change, err
		}
		change.Add(effect, -1)
	}
	return change, nil
}
