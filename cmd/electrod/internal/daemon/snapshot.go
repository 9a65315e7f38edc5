package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/store"
	"electrod/store/backup"
)

// Snapshot copies the index of a running or stopped server into dir.
func (d *Daemon) Snapshot(ctx context.Context, dir string) error {
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error {
		if err := d.needIndex(); err != nil {
			return err
		}
		checkpoint, release, err := d.checkpoint(ctx)
		if err != nil {
			return err
		}
		defer release()
		m, err := backup.Write(ctx, checkpoint, dir)
		if err == nil {
			d.log.Info("the snapshot is done", "dir", dir, "height", m.Height)
		}
		return err
	})
}

// Restore makes the snapshot in dir the index, and brings it to the node's tip.
func (d *Daemon) Restore(ctx context.Context, dir string) error {
	return d.index(ctx, func(ctx context.Context) error {
		c := d.config
		m, err := backup.Read(dir)
		if err != nil {
			return err
		} else if m.Genesis != c.Network.GenesisHash() {
			return fmt.Errorf("%s is a snapshot of %s, but network is %s", dir, chain.DescribeGenesis(m.Genesis), c.Network.Name)
		}
		if err := d.needNoIndex(); err != nil {
			return err
		}
		if err := d.checkNode(ctx, nil); err != nil {
			return err
		}
		if known, err := d.node.Knows(ctx, m.Tip); err != nil {
			return err
		} else if !known {
			return fmt.Errorf("the node at %s does not have the snapshot's block %d; let it catch up, or check that it is on the same chain", d.node.URL(), m.Height)
		}

		draft := filepath.Join(c.DataDir, "restoring")
		if err := d.makeDataDir(); err != nil {
			return err
		}
		if err := d.needNoIndex(); err != nil { // now under the lock
			return err
		}
		defer func() { _ = os.RemoveAll(draft) }()
		if err := errors.Join(os.RemoveAll(draft), m.Extract(ctx, dir, draft)); err != nil {
			return err
		}
		return disk.Rename(store.Dir(draft), store.Dir(c.DataDir))
	})
}

// lacksIndex does not open the index, which beside a busy server can take several tries.
func (d *Daemon) lacksIndex() bool {
	_, err := os.Stat(store.Dir(d.config.DataDir))
	return errors.Is(err, fs.ErrNotExist)
}

func (d *Daemon) needIndex() error {
	if d.lacksIndex() {
		return fmt.Errorf("there is no index in %s; correct data_dir, or run electrod index", d.config.DataDir)
	}
	return nil
}

func (d *Daemon) needNoIndex() error {
	if _, err := os.Stat(store.Dir(d.config.DataDir)); err == nil {
		return fmt.Errorf("%s exists, and restore never overwrites an index; move it away, or set another data_dir", store.Dir(d.config.DataDir))
	}
	return d.lockIfPresent()
}
