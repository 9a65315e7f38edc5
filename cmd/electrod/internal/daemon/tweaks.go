package daemon

import (
	"context"
	"sync"
	"time"

	"electrod/cmd/electrod/internal/config"
	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/store"
	"electrod/sync/tweaks"
)

const aboutTweaks subject = "silent payments"

// optionalIndexes leaves the tweaks alone unless the settings speak of them, since they take hours to build.
func optionalIndexes(c *config.Config) map[store.OptionalIndex]bool {
	if !c.Index.SilentPaymentsGiven {
		return nil
	}
	return map[store.OptionalIndex]bool{store.Tweaks: c.Index.SilentPayments}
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
	return &tweaks.Builder{Store: d.store, Node: d.node, Network: d.config.Network}
}

// buildTweaks keeps the tweaks up with the index until ctx ends, if silent payments are on.
func (d *Daemon) buildTweaks(ctx context.Context, tasks *sync.WaitGroup) {
	if !d.config.Index.SilentPayments {
		return
	}
	tasks.Go(func() {
		const lookEvery, retryEvery = 250 * time.Millisecond, 5 * time.Second
		for ctx.Err() == nil {
			pause := lookEvery
			err := d.catchUpTweaks(ctx)
			switch {
			case err == nil:
				d.troubles.Report(aboutTweaks.fine("the index for silent payments goes on"))
			case ctx.Err() == nil && !isPassing(err):
				d.troubles.Report(aboutTweaks.warn("the index for silent payments is held up: %v", err))
				pause = retryEvery
			}
			_ = wait.Sleep(ctx, pause) // the loop looks at ctx
		}
	})
}

// nearTip is how many blocks of tweaks are few enough to be added without a word, and to hold a new tip back.
const nearTip = 6

func (d *Daemon) catchUpTweaks(ctx context.Context) error {
	builder := d.tweakBuilder()
	logged := time.Now()
	for builder.Behind() > 0 {
		if err := builder.Step(ctx); err != nil {
			return err
		}
		if time.Since(logged) > time.Minute {
			logged = time.Now()
			d.log.Info("building the index for silent payments", "blocks_left", builder.Behind())
		}
	}
	return nil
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

// indexedByAll is the last block that every index in use covers.
func (d *Daemon) indexedByAll() chain.Height {
	index := d.store.Snapshot()
	defer index.Release()
	covered, exists := index.TweaksHeight()
	if exists && d.config.Index.SilentPayments {
		return covered
	}
	return index.Tip().Height
}

// tweaksStatus is nil unless silent payments are on.
func (d *Daemon) tweaksStatus(index *store.Snapshot) *status.SilentPayments {
	covered, exists := index.TweaksHeight()
	if !exists || !d.config.Index.SilentPayments {
		return nil
	}
	return &status.SilentPayments{Height: max(covered, 0), Target: index.Tip().Height}
}
