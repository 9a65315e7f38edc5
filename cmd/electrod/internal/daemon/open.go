package daemon

import (
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/node/pool"
	"electrod/store"
)

// open checks the data directory and the node against the configuration and
// each other. Only when all agree does it write anything.
func (d *Daemon) open(ctx context.Context) error {
	if err := d.dir.Lock(); err != nil {
		return err
	}
	firstBlock, err := d.dir.Inspect(ctx)
	if err != nil {
		return err
	}
	if err := d.nodes.Connect(ctx, firstBlock); err != nil {
		return err
	}
	if err := d.nodes.RefuseGap(ctx); err != nil {
		return err
	}
	return d.openIndex(ctx)
}

func (d *Daemon) openIndex(ctx context.Context) (err error) {
	options := d.storeOptions()
	if d.config().Index.SilentPayments { // one that is off is left as it is: only drop-index deletes it
		options.Indexes = map[store.OptionalIndex]bool{store.Tweaks: true}
	}
	d.store, err = d.dir.OpenIndex(ctx, options)
	return err
}

func (d *Daemon) storeOptions() store.Options {
	options := d.plan.store
	options.Log = d.log
	options.Progress = &d.progress
	return options
}

// anchor says where the index stands, open or not.
func (d *Daemon) anchor() (pool.Anchor, error) {
	v := d.feed.Acquire()
	defer v.Release()
	if v == nil {
		tip := d.dir.InspectedTip()
		if tip == nil {
			return pool.Anchor{}, errors.New("the index has not been looked at yet")
		}
		only := chain.BlockID{Height: tip.Height, Hash: tip.Hash}
		return pool.Anchor{Tip: only, Base: only}, nil
	}
	tip := v.Chain.Tip()
	base := max(0, tip.Height-pool.MaxFork)
	hash, err := v.Chain.BlockHash(base)
	return pool.Anchor{
		Tip:  chain.BlockID{Height: tip.Height, Hash: tip.Hash},
		Base: chain.BlockID{Height: base, Hash: hash},
	}, err
}

// heightOf finds a block in the index, which must be open.
func (d *Daemon) heightOf(hash chain.BlockHash) (chain.Height, error) {
	index := d.store.Snapshot()
	defer index.Release()
	return index.BlockHeight(hash)
}
