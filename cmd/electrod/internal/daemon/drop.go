package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"electrod/store"
)

// droppable are the optional indexes, by the names of their settings.
var droppable = map[string]store.OptionalIndex{"silent_payments": store.Tweaks}

// DropIndex deletes an optional index. It needs no node.
func (d *Daemon) DropIndex(ctx context.Context, name string) error {
	setting := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_"), "index.")
	index, known := droppable[setting]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(droppable)), ", ")
		return fmt.Errorf("there is no optional index named %q; give one of: %s", name, names)
	}
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error {
		if err := d.needIndex(); err != nil {
			return err
		}
		if err := d.lockIfPresent(); err != nil {
			return err
		}
		if _, err := d.inspect(ctx); err != nil {
			return err
		}
		if err := d.openIndex(ctx, map[store.OptionalIndex]bool{index: false}); err != nil {
			return err
		}
		d.log.Info("the optional index is deleted; it is built anew whenever its setting is on", "setting", "index."+setting)
		return d.store.Flush()
	})
}
