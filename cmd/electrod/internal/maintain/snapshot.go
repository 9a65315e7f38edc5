package maintain

import (
	"context"
	"errors"
	"fmt"

	"electrod/cmd/electrod/internal/admin"
	"electrod/cmd/electrod/internal/config"
	"electrod/internal/disk"
	"electrod/server/certs"
	"electrod/store"
	"electrod/store/backup"
)

// Snapshot copies the index of a running or stopped server into dir.
func (m *Maintainer) Snapshot(ctx context.Context, dir string, withCertificate bool) error {
	if err := m.Dir.NeedIndex(); err != nil {
		return err
	}
	certificate, err := certs.ReadPair(m.Config.CertificateFiles())
	if withCertificate && err != nil {
		return err
	}
	checkpoint, release, err := m.checkpoint(ctx)
	if err != nil {
		return err
	}
	defer release()
	manifest, err := backup.Write(ctx, checkpoint, dir, m.Progress)
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("stopped before the snapshot was whole; run electrod snapshot %s again to resume", dir)
	}
	if err == nil && withCertificate {
		err = certificate.Write(config.CertificateIn(dir))
	}
	if err != nil {
		return err
	}
	m.Log.Info("the snapshot is done", "dir", dir, "height", manifest.Height)
	return nil
}

// checkpoint gets one from the running server. If there is none, the locked data directory
// itself will do, and needs no hard links.
func (m *Maintainer) checkpoint(ctx context.Context) (dir string, release func(), err error) {
	err = m.Dir.Lock()
	if errors.Is(err, disk.ErrLocked) {
		return admin.BorrowCheckpoint(ctx, m.Config.DataDir)
	}
	if err != nil {
		return "", nil, err
	}
	// Opening would write to an index of a later format.
	if _, err := store.Inspect(ctx, m.Config.DataDir); err != nil {
		return "", nil, err
	}
	return m.Config.DataDir, func() {}, m.settleIndex()
}

// settleIndex opens and closes the index, which moves what its log holds into tables.
func (m *Maintainer) settleIndex() error {
	index, err := store.Open(m.Config.DataDir, nil, m.StoreOptions)
	if err != nil {
		return err
	}
	defer index.Close()
	snap := index.Snapshot()
	defer snap.Release()
	if snap.ResumeState() != nil {
		return errors.New("the first sync has not finished; run electrod index")
	}
	return nil
}
