// Package maintain has the commands that check, copy and trim an index: verify, snapshot, restore and drop-index.
package maintain

import (
	"context"
	"log/slog"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/datadir"
	"electrod/cmd/electrod/internal/nodes"
	"electrod/internal/progress"
	"electrod/store"
)

// Maintainer is what the commands work with.
type Maintainer struct {
	Config       *config.Config
	Dir          *datadir.Dir
	Nodes        *nodes.Set
	StoreOptions store.Options
	Progress     *progress.Tracker
	Log          *slog.Logger
}

// checkChain makes sure that the configuration, any index and the node are of one chain.
func (m *Maintainer) checkChain(ctx context.Context) error {
	firstBlock, err := m.Dir.Inspect(ctx)
	if err != nil {
		return err
	}
	return m.Nodes.Connect(ctx, firstBlock)
}
