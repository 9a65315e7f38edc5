package daemon

import (
	"context"
	"errors"
	"time"

	"electrod/internal/size"
	"electrod/internal/status"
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
	options := store.FoldOptions{Share: d.config().Index.FoldShare, Least: leastToFold, MergeShare: mergeShare, Rate: rate}
	if !d.store.FoldDue(options) {
		return d.store.Reclaim(ctx, rate)
	}
	start := time.Now()
	d.log.Info("folding the recent blocks into the older tiers")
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
		err := d.foldIfDue(ctx, d.config().Index.FoldRate)
		if ctx.Err() != nil {
			return
		}
		d.reportFold(err)
		if err != nil {
			pause = time.Hour
		}
	}
}

const (
	aboutIndex status.Subject = "index"
	aboutFold  status.Subject = "fold"
)

// reportDamage keeps electrod unready until it is restarted, since damage does not heal.
func (d *Daemon) reportDamage(err error) {
	d.troubles.Report(aboutIndex.Fail(d.dir.AdviseOnDamage(err)))
}

// reportFold takes the outcome of a fold.
func (d *Daemon) reportFold(err error) {
	switch {
	case err == nil:
		d.troubles.Report(aboutFold.Fine("done"))
	case errors.Is(err, store.ErrDamaged):
		d.reportDamage(err)
	default:
		d.troubles.Report(aboutFold.Warn("the fold has stopped, and will be tried again in an hour: %v", err))
	}
}
