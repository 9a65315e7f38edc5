package maintain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/server/certs"
	"electrod/store"
	"electrod/store/backup"
)

// Restore makes the snapshot in dir the index.
func (m *Maintainer) Restore(ctx context.Context, dir string) error {
	err := m.installSnapshot(ctx, dir)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped before the snapshot was in place; run electrod restore again to resume")
	case errors.Is(err, store.ErrDamaged):
		return fmt.Errorf("the snapshot in %s cannot be used (%w); take it again, from an index that verifies", dir, err)
	}
	return err
}

// installSnapshot copies under another name first, so that there is either a whole index or none.
func (m *Maintainer) installSnapshot(ctx context.Context, dir string) error {
	manifest, err := backup.Read(dir)
	if err != nil {
		return err
	}
	network := m.Config.Network
	if manifest.Genesis != network.GenesisHash() {
		found := chain.DescribeGenesis(manifest.Genesis)
		return fmt.Errorf("%s is a snapshot of %s, but network is %s", dir, found, network.Name)
	}
	if err := m.needNoIndex(); err != nil {
		return err
	}
	if err := m.checkNodeHasTip(ctx, &manifest); err != nil {
		return err
	}
	if err := m.Dir.Make(); err != nil {
		return err
	}
	if err := m.needNoIndex(); err != nil { // now under the lock
		return err
	}

	if err := m.restoreCertificate(dir); err != nil {
		return err
	}

	draft := filepath.Join(m.Config.DataDir, "restoring")
	err = manifest.Extract(ctx, dir, draft, m.Progress)
	if errors.Is(err, backup.ErrAltered) || errors.Is(err, store.ErrDamaged) {
		return errors.Join(err, os.RemoveAll(draft))
	}
	if err != nil {
		return err // the next try goes on from the draft
	}
	if err := disk.Rename(store.Dir(draft), store.Dir(m.Config.DataDir)); err != nil {
		return err
	}
	return os.RemoveAll(draft)
}

// restoreCertificate takes the snapshot's, if it has one and the data directory has none.
func (m *Maintainer) restoreCertificate(dir string) error {
	carried, _ := config.CertificateIn(dir)
	if _, err := os.Stat(carried); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	certFile, keyFile := config.CertificateIn(m.Config.DataDir)
	if _, err := os.Stat(certFile); err == nil {
		m.Log.Info("keeping the TLS certificate that data_dir has; delete it first to get the snapshot's", "file", certFile)
		return nil
	}
	pair, err := certs.ReadPair(config.CertificateIn(dir))
	if err != nil {
		return fmt.Errorf("%w; delete them to restore without a certificate", err)
	}
	return pair.Write(certFile, keyFile)
}

func (m *Maintainer) checkNodeHasTip(ctx context.Context, manifest *backup.Manifest) error {
	if err := m.checkChain(ctx); err != nil {
		return err
	}
	known, err := m.Nodes.Client.Knows(ctx, manifest.Tip)
	if known || err != nil {
		return err
	}
	const cure = "let it catch up, or check that it is on the same chain"
	url := m.Nodes.Client.URL()
	return fmt.Errorf("the node at %s does not have the snapshot's block %d; %s", url, manifest.Height, cure)
}

func (m *Maintainer) needNoIndex() error {
	index := store.Dir(m.Config.DataDir)
	_, err := os.Stat(index)
	if err == nil {
		return fmt.Errorf("%s exists, and restore never overwrites an index; move it away, or set another data_dir", index)
	}
	return m.Dir.Lock()
}
