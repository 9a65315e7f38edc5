package health

import (
	"context"

	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/node"
	"electrod/store"
	"electrod/sync/tweaks"
)

// checkTweaks says nothing unless silent payments are on.
func (d *Doctor) checkTweaks(ctx context.Context, features node.Features) []status.Finding {
	if !d.checks.config.Index.SilentPayments {
		return nil
	}
	if err := tweaks.CheckSource(ctx, d.checks.nodes.Fetcher, d.nextForTweaks(ctx)); err != nil {
		return []status.Finding{tweaks.HeldUp(err)}
	}
	const slow = "the node describes each block that is indexed for them, which costs it a hundred times more than REST; "
	switch {
	case features.Btcd:
		return []status.Finding{tweaks.Subject.Warn("btcd does not say what a block spends; use Bitcoin Core")}
	case features.SpentOutputs:
		return []status.Finding{tweaks.Subject.Fine("what blocks spend is read by REST spenttxouts")}
	case features.REST:
		return []status.Finding{tweaks.Subject.Advise(slow + "upgrade it to Bitcoin Core 30 or later")}
	}
	return []status.Finding{withLines(tweaks.Subject.Advise(slow+"run Bitcoin Core 30 or later with rest=1"), "rest=1")}
}

// nextForTweaks takes an index that cannot be read for one with no tweaks. Another check reports that.
func (d *Doctor) nextForTweaks(ctx context.Context) chain.Height {
	index, err := store.OpenReadOnly(ctx, d.checks.config.DataDir, d.store)
	if err != nil {
		return max(1, d.checks.config.Network.TaprootHeight())
	}
	defer index.Close()
	builder := tweaks.Builder{Store: index, Network: d.checks.config.Network}
	return builder.NextNeeded()
}
