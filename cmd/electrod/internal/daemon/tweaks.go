package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"electrod/cmd/electrod/internal/config"
	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/query"
	"electrod/store"
	"electrod/sync/tweaks"
)

const aboutTweaks subject = "silent payments"

// optionalIndexes names those to add. One that is off is left as it is: only DropIndex deletes one.
func optionalIndexes(c *config.Config) map[store.OptionalIndex]bool {
	if !c.Index.SilentPayments {
		return nil
	}
	return map[store.OptionalIndex]bool{store.Tweaks: true}
}

func scanners(c *config.Config) electrum.Scanners {
	switch {
	case !c.Index.SilentPayments:
		return electrum.NoClients
	case c.Index.SilentPaymentsFor == config.Everyone:
		return electrum.AllClients
	}
	return electrum.TrustedClients
}

func (d *Daemon) tweakBuilder() *tweaks.Builder {
	return &tweaks.Builder{Store: d.store, Source: d.fetcher, Network: d.config.Network}
}

// buildTweaks keeps the tweaks up with the index until ctx ends, if silent payments are on.
func (d *Daemon) buildTweaks(ctx context.Context, tasks *sync.WaitGroup) {
	if !d.config.Index.SilentPayments {
		return
	}
	tasks.Go(func() {
		const lookEvery, retryEvery, patience = 250 * time.Millisecond, 5 * time.Second, time.Minute
		wentOnAt := time.Now()
		goesOn := func(chain.Height) {
			wentOnAt = time.Now()
			d.tweaksProblem.Store(nil)
			d.troubles.Report(aboutTweaks.fine("the index for silent payments goes on"))
		}
		for ctx.Err() == nil {
			pause := lookEvery
			err := d.catchUpTweaks(ctx, goesOn)
			if err != nil && ctx.Err() == nil && (!isPassing(err) || time.Since(wentOnAt) > patience) {
				d.tweaksProblem.Store(explainTweaks(err))
				d.troubles.Report(tweaksHeldUp(err))
				pause = retryEvery
			}
			_ = wait.Sleep(ctx, pause) // the loop looks at ctx
		}
	})
}

func tweaksHeldUp(cause error) status.Finding {
	return aboutTweaks.warn("the index for silent payments is held up: %v", cause)
}

// explainTweaks leaves out the node's address, which is the operator's business.
func explainTweaks(err error) *query.TweaksProblem {
	if errors.Is(err, tweaks.ErrPruned) {
		return &query.TweaksProblem{Reason: "the server's Bitcoin node has pruned the blocks that it needs", Permanent: true}
	}
	return &query.TweaksProblem{Reason: "the server cannot index the next block"}
}

// nearTip is how many blocks of tweaks are few enough to be added without a word, and to hold a new tip back.
const nearTip = 6

// catchUpTweaks passes report the number of blocks that are left, after each step and at the end.
func (d *Daemon) catchUpTweaks(ctx context.Context, report func(left chain.Height)) error {
	builder := d.tweakBuilder()
	logged := time.Now()
	for {
		if err := builder.Step(ctx); err != nil {
			return err
		}
		left := builder.Behind()
		report(left)
		if left == 0 {
			return nil
		}
		if time.Since(logged) > time.Minute {
			logged = time.Now()
			d.log.Info("building the index for silent payments", "blocks_left", left)
		}
	}
}

// reportTweaks makes the tweaks the work that is shown, and that the watchdog looks at.
func (d *Daemon) reportTweaks(left chain.Height) {
	tip := d.store.Tip().Height
	d.progress.Set(progress.Work{
		Phase: progress.Tweaks, Height: tip - left, Target: tip, Done: int64(tip - left), Total: int64(tip), Unit: "blocks",
	})
}

// addNewTweaks lets one view show a block together with its tweaks. If that fails, buildTweaks adds them later.
func (d *Daemon) addNewTweaks(ctx context.Context) {
	if !d.config.Index.SilentPayments || d.tweakBuilder().Behind() > nearTip {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = d.tweakBuilder().Step(ctx)
}

// indexedByAll is the last block that no index needs of a node any more. The tweaks need nothing of one that has
// already pruned their next block.
func (d *Daemon) indexedByAll(n *node.Client) chain.Height {
	tip := d.store.Tip().Height
	next := d.tweakBuilder().NextNeeded()
	if d.config.Index.SilentPayments && n.LastFeatures().PruneHeight <= next {
		return min(tip, next-1)
	}
	return tip
}

// tweaksStatus is nil unless silent payments are on.
func (d *Daemon) tweaksStatus(index *store.Snapshot) *status.SilentPayments {
	covered, exists := index.TweaksHeight()
	if !exists || !d.config.Index.SilentPayments {
		return nil
	}
	return &status.SilentPayments{Height: max(covered, 0), Target: index.Tip().Height}
}
