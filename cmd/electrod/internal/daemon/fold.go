package daemon

import (
	"context"
	"time"

	"electrod/internal/size"
	"electrod/internal/wait"
	"electrod/store"
)

// leastToFold keeps a young chain from being folded at every block.
const leastToFold = 10_000

func (d *Daemon) foldIfDue(ctx context.Context, rate size.Bytes) error {
	options := store.FoldOptions{Share: d.config.Index.FoldShare, Least: leastToFold, Rate: rate}
	if !d.store.FoldDue(options) {
		return nil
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
		if err != nil && ctx.Err() == nil {
			pause = time.Hour
			d.log.Error("the fold has stopped, and will be tried again in an hour", "reason", err)
		}
	}
}
