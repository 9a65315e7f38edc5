package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/server/certs"
	"electrod/store"
	"electrod/store/backup"
)

// Restore makes the snapshot in dir the index, and brings it to the node's tip.
func (d *Daemon) Restore(ctx context.Context, dir string) error {
	return d.run(ctx, func(ctx context.Context, tasks *sync.WaitGroup) error {
		err := d.installSnapshot(ctx, dir)
		switch {
		case errors.Is(err, context.Canceled):
			return errors.New("stopped before the snapshot was in place; run electrod restore again to resume")
		case errors.Is(err, store.ErrDamaged):
			return fmt.Errorf("the snapshot in %s cannot be used (%w); take it again, from an index that verifies", dir, err)
		case err != nil:
			return err
		}
		return d.index(ctx, tasks)
	})
}

// installSnapshot copies under another name first, so that there is either a whole index or none.
func (d *Daemon) installSnapshot(ctx context.Context, dir string) error {
	manifest, err := backup.Read(dir)
	if err != nil {
		return err
	}
	network := d.config.Network
	if manifest.Genesis != network.GenesisHash() {
		found := chain.DescribeGenesis(manifest.Genesis)
		return fmt.Errorf("%s is a snapshot of %s, but network is %s", dir, found, network.Name)
	}
	if err := d.needNoIndex(); err != nil {
		return err
	}
	if err := d.checkNodeHasTip(ctx, &manifest); err != nil {
		return err
	}
	if err := d.makeDataDir(); err != nil {
		return err
	}
	if err := d.needNoIndex(); err != nil { // now under the lock
		return err
	}

	if err := d.restoreCertificate(dir); err != nil {
		return err
	}

	draft := filepath.Join(d.config.DataDir, "restoring")
	err = manifest.Extract(ctx, dir, draft, &d.progress)
	if errors.Is(err, backup.ErrAltered) || errors.Is(err, store.ErrDamaged) {
		return errors.Join(err, os.RemoveAll(draft))
	}
	if err != nil {
		return err // the next try goes on from the draft
	}
	if err := disk.Rename(store.Dir(draft), store.Dir(d.config.DataDir)); err != nil {
		return err
	}
	return os.RemoveAll(draft)
}

// restoreCertificate takes the snapshot's, if it has one and the data directory has none.
func (d *Daemon) restoreCertificate(dir string) error {
	carried, _ := keptCertificate(dir)
	if _, err := os.Stat(carried); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	certFile, keyFile := keptCertificate(d.config.DataDir)
	if _, err := os.Stat(certFile); err == nil {
		d.log.Info("keeping the TLS certificate that data_dir has; delete it first to get the snapshot's", "file", certFile)
		return nil
	}
	pair, err := certs.ReadPair(keptCertificate(dir))
	if err != nil {
		return fmt.Errorf("%w; delete them to restore without a certificate", err)
	}
	return pair.Write(certFile, keyFile)
}

func (d *Daemon) checkNodeHasTip(ctx context.Context, manifest *backup.Manifest) error {
	if err := d.checkChain(ctx); err != nil {
		return err
	}
	known, err := d.node.Knows(ctx, manifest.Tip)
	if known || err != nil {
		return err
	}
	const cure = "let it catch up, or check that it is on the same chain"
	return fmt.Errorf("the node at %s does not have the snapshot's block %d; %s", d.node.URL(), manifest.Height, cure)
}

func (d *Daemon) needNoIndex() error {
	index := store.Dir(d.config.DataDir)
	_, err := os.Stat(index)
	if err == nil {
		return fmt.Errorf("%s exists, and restore never overwrites an index; move it away, or set another data_dir", index)
	}
	return d.lockIfPresent()
}
