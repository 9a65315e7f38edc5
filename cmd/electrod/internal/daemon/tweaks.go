package daemon

import (
	"context"
	"errors"
	"sync"

	"electrod/cmd/electrod/internal/config"
	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/query/scan"
	"electrod/sync/tweaks"
)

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
	return &tweaks.Builder{Store: d.store, Source: d.nodes.Fetcher, Network: d.config().Network}
}

// buildTweaks keeps the tweaks up with the index until ctx ends, if silent payments are on.
func (d *Daemon) buildTweaks(ctx context.Context, tasks *sync.WaitGroup) {
	if d.config().Index.SilentPayments {
		tasks.Go(func() { d.tweakBuilder().Run(ctx, d.log, d.reportTweaksProblem) })
	}
}

func (d *Daemon) reportTweaksProblem(err error) {
	if err != nil {
		d.scans.SetProblem(explainTweaks(err))
		d.troubles.Report(tweaks.HeldUp(err))
		return
	}
	d.scans.SetProblem(nil)
	d.troubles.Report(tweaks.Subject.Fine("the index for silent payments goes on"))
}

// explainTweaks leaves out the node's address, which is the operator's business.
func explainTweaks(err error) *scan.Problem {
	if errors.Is(err, tweaks.ErrPruned) {
		return &scan.Problem{Reason: "the server's Bitcoin node has pruned the blocks that it needs", Permanent: true}
	}
	return &scan.Problem{Reason: "the server cannot index the next block"}
}

// reportTweaks makes the tweaks the work that is shown, and that the watchdog looks at.
func (d *Daemon) reportTweaks(left chain.Height) {
	tip := d.store.Tip().Height
	d.progress.Set(progress.Work{
		Phase: progress.Tweaks, Height: tip - left, Target: tip, Done: int64(tip - left), Total: int64(tip), Unit: "blocks",
	})
}

func (d *Daemon) addNewTweaks(ctx context.Context) {
	if d.config().Index.SilentPayments {
		d.tweakBuilder().AddNew(ctx)
	}
}
