package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"electrod/internal/chain"
	"electrod/store"
)

// LacksIndex does not open the index, which beside a busy server can take several tries.
func (d *Dir) LacksIndex() bool {
	_, err := os.Stat(store.Dir(d.path))
	return errors.Is(err, fs.ErrNotExist)
}

// NeedIndex fails if there is none.
func (d *Dir) NeedIndex() error {
	if d.LacksIndex() {
		return fmt.Errorf("there is no index in %s; correct data_dir, or run electrod index", d.path)
	}
	return nil
}

// Inspect checks an existing index, and returns the hash of its block 1 if it has one.
func (d *Dir) Inspect(ctx context.Context) (*chain.BlockHash, error) {
	found, err := store.Inspect(ctx, d.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.inspected.Store(&store.Tip{Hash: d.network.GenesisHash()})
		return nil, nil
	case err != nil:
		return nil, err
	case found.Genesis != d.network.GenesisHash():
		return nil, fmt.Errorf("%s holds an index of %s, but network is %s; correct network, or set another data_dir",
			d.path, chain.DescribeGenesis(found.Genesis), d.network.Name)
	}
	d.inspected.Store(&found.Tip)
	return found.FirstBlock, nil
}

// AdviseOnDamage adds the cure for a damaged index. Where there is no index, the damage is in a snapshot.
func (d *Dir) AdviseOnDamage(err error) error {
	if !errors.Is(err, store.ErrDamaged) || d.LacksIndex() {
		return err
	}
	index := store.Dir(d.path)
	return fmt.Errorf("%w; check the disk, then delete %s, and restore a snapshot or let it sync again", err, index)
}

// InspectedTip is the index's tip as Inspect found it, or nil before that.
func (d *Dir) InspectedTip() *store.Tip { return d.inspected.Load() }

// OpenIndex makes one if there is none.
func (d *Dir) OpenIndex(ctx context.Context, options store.Options) (index *store.Store, err error) {
	genesis, err := d.network.Genesis()
	if err != nil {
		return nil, err
	}
	err = d.RetryWhenFull(ctx, func(ctx context.Context) (err error) {
		if err := d.Make(); err != nil {
			return err
		}
		if err := d.Lock(); err != nil {
			return err
		}
		index, err = store.OpenContext(ctx, d.path, genesis, options)
		return err
	})
	return index, err
}
