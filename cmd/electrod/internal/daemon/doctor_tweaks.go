package daemon

import (
	"context"

	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/node"
	"electrod/store"
	"electrod/sync/tweaks"
)

// examineTweaks says nothing unless silent payments are on.
func (d *Daemon) examineTweaks(ctx context.Context, features node.Features) []status.Finding {
	if !d.config.Index.SilentPayments {
		return nil
	}
	if err := tweaks.CheckSource(ctx, d.fetcher, d.nextForTweaks(ctx)); err != nil {
		return []status.Finding{tweaksHeldUp(err)}
	}
	const slow = "the node describes each block that is indexed for them, which costs it a hundred times more than REST; "
	switch {
	case features.Btcd:
		return []status.Finding{aboutTweaks.warn("btcd does not say what a block spends; use Bitcoin Core")}
	case features.SpentOutputs:
		return []status.Finding{aboutTweaks.fine("what blocks spend is read by REST spenttxouts")}
	case features.REST:
		return []status.Finding{aboutTweaks.advise(slow + "upgrade it to Bitcoin Core 30 or later")}
	}
	return []status.Finding{withLines(aboutTweaks.advise(slow+"run Bitcoin Core 30 or later with rest=1"), "rest=1")}
}

// nextForTweaks takes an index that cannot be read for one with no tweaks. Another check reports that.
func (d *Daemon) nextForTweaks(ctx context.Context) chain.Height {
	index, err := store.OpenReadOnly(ctx, d.config.DataDir, d.plan.store)
	if err != nil {
		return max(1, d.config.Network.TaprootHeight())
	}
	defer index.Close()
	builder := tweaks.Builder{Store: index, Network: d.config.Network}
	return builder.NextNeeded()
}
