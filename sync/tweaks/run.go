package tweaks

import (
	"context"
	"log/slog"
	"time"

	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
)

// Subject is that of findings on the tweaks.
const Subject status.Subject = "silent payments"

// HeldUp is the finding on an index that cannot go on.
func HeldUp(cause error) status.Finding {
	return Subject.Warn("the index for silent payments is held up: %v", cause)
}

// Run keeps the tweaks up with the index until ctx ends. It passes report what holds them up, or nil once they go on.
func (b *Builder) Run(ctx context.Context, log *slog.Logger, report func(error)) {
	const lookEvery, retryEvery, patience = 250 * time.Millisecond, 5 * time.Second, time.Minute
	wentOnAt := time.Now()
	goesOn := func(chain.Height) {
		wentOnAt = time.Now()
		report(nil)
	}
	for ctx.Err() == nil {
		pause := lookEvery
		err := b.CatchUp(ctx, log, goesOn)
		if err != nil && ctx.Err() == nil && (!node.IsAway(err) || time.Since(wentOnAt) > patience) {
			report(err)
			pause = retryEvery
		}
		_ = wait.Sleep(ctx, pause) // the loop looks at ctx
	}
}

// CatchUp passes report the number of blocks that are left, after each step and at the end.
func (b *Builder) CatchUp(ctx context.Context, log *slog.Logger, report func(left chain.Height)) error {
	logged := time.Now()
	for {
		if err := b.Step(ctx); err != nil {
			return err
		}
		left := b.Behind()
		report(left)
		if left == 0 {
			return nil
		}
		if time.Since(logged) > time.Minute {
			logged = time.Now()
			log.Info("building the index for silent payments", "blocks_left", left)
		}
	}
}

// AddNew lets one view show a block together with its tweaks. If that fails or would take long, Run adds them later.
func (b *Builder) AddNew(ctx context.Context) {
	const mostBlocks, patience = 6, 2 * time.Second
	if b.Behind() > mostBlocks {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = b.Step(ctx)
}
