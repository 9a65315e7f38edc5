package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"electrod/server/certs"
	"electrod/store/backup"
)

// Snapshot copies the index of a running or stopped server into dir.
func (d *Daemon) Snapshot(ctx context.Context, dir string, withCertificate bool) error {
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error {
		if err := d.needIndex(); err != nil {
			return err
		}
		certificate, err := certs.ReadPair(certificateFiles(d.config))
		if withCertificate && err != nil {
			return err
		}
		checkpoint, release, err := d.checkpoint(ctx)
		if err != nil {
			return err
		}
		defer release()
		manifest, err := backup.Write(ctx, checkpoint, dir, &d.progress)
		if errors.Is(err, context.Canceled) {
			return fmt.Errorf("stopped before the snapshot was whole; run electrod snapshot %s again to resume", dir)
		}
		if err == nil && withCertificate {
			err = certificate.Write(keptCertificate(dir))
		}
		if err != nil {
			return err
		}
		d.log.Info("the snapshot is done", "dir", dir, "height", manifest.Height)
		return nil
	})
}
