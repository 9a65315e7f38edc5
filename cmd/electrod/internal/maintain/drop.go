package maintain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"electrod/store"
)

// droppable are the optional indexes, by the names of their settings.
var droppable = map[string]store.OptionalIndex{"silent_payments": store.Tweaks}

// DropIndex deletes an optional index. It needs no node.
func (m *Maintainer) DropIndex(ctx context.Context, name string) error {
	setting := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_"), "index.")
	index, known := droppable[setting]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(droppable)), ", ")
		return fmt.Errorf("there is no optional index named %q; give one of: %s", name, names)
	}
	if err := m.Dir.NeedIndex(); err != nil {
		return err
	}
	if err := m.Dir.Lock(); err != nil {
		return err
	}
	if _, err := m.Dir.Inspect(ctx); err != nil {
		return err
	}
	options := m.StoreOptions
	options.Indexes = map[store.OptionalIndex]bool{index: false}
	opened, err := m.Dir.OpenIndex(ctx, options)
	if err != nil {
		return err
	}
	defer opened.Close()
	m.Log.Info("the optional index is deleted; it is built anew whenever its setting is on", "setting", "index."+setting)
	return opened.Flush()
}
