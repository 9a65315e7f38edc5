package daemon

import (
	"context"
	"time"

	"electrod/internal/size"
	"electrod/internal/wait"
	"electrod/store"
)

const (
	// leastToFold keeps a young chain from being folded at every block.
	leastToFold = 10_000
	// mergeShare is about a year of mainnet, for whose scripts the usual filter memory has one unit each.
	mergeShare = 1.0 / 8
)

func (d *Daemon) foldIfDue(ctx context.Context, rate size.Bytes) error {
	options := store.FoldOptions{Share: d.config.Index.FoldShare, Least: leastToFold, MergeShare: mergeShare, Rate: rate}
	if !d.store.FoldDue(options) {
		return d.store.Reclaim(ctx, rate)
	}
	start := time.Now()
	d.log.Info("folding new blocks into the packed index")
	if err := d.store.Fold(ctx, options); err != nil {
		return err
	}
	d.log.Info("the fold is done", "took", time.Since(start).Round(time.Second))
	return nil
}

// keepFolding outlasts any failure, since wallets are served rightly without a fold.
func (d *Daemon) keepFolding(ctx context.Context) {
	pause := time.Second
	for {
		if err := wait.Sleep(ctx, pause); err != nil {
			return
		}
		pause = 5 * time.Second
		err := d.foldIfDue(ctx, d.config.Index.FoldRate)
		if ctx.Err() != nil {
			return
		}
		d.reportFold(err)
		if err != nil {
			pause = time.Hour
		}
	}
}
