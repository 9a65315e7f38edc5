package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// prepareSuite does the slow work that needs no quiet machine, so that later runs only measure.
func (b *bench) prepareSuite(ctx context.Context) error {
	indexes := func(node *chainNode) error { return b.prepareIndexes(ctx, node) }
	return b.runParts(
		part{"indexes", func() error { return b.withNode(ctx, b.shape.Txs, withTxindex, indexes) }},
		part{"growth", func() error { return b.prepareGrowth(ctx) }},
		part{"shards", func() error { return b.prepareShards(ctx) }},
	)
}

func (b *bench) prepareIndexes(ctx context.Context, node *chainNode) error {
	for _, c := range slices.Concat(b.electrods(usualMemory), b.electrodsOnFiles(usualMemory), b.peers) {
		if _, err := b.syncedIndex(ctx, c, node); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	_, err := sampleTxs(ctx, node)
	return err
}

func (b *bench) prepareGrowth(ctx context.Context) error {
	for _, txs := range []int{b.large / growthFactor, b.large} {
		if _, err := b.chainOf(ctx, txs); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) prepareShards(ctx context.Context) error {
	for _, one := range b.builds {
		if _, err := b.shards().writeShard(ctx, one); err != nil {
			return err
		}
	}
	return nil
}

// syncedIndex is a contender's data directory at the chain's tip, which must not be changed.
func (b *bench) syncedIndex(ctx context.Context, c contender, node *chainNode) (string, error) {
	name := fmt.Sprintf("index-%s-%s", filepath.Base(node.chain.dir), c.name)
	if c.files {
		name += "-files"
	}
	dir, err := b.cached(name, []string{c.program}, func(dir string) error {
		s, err := launchIn(ctx, c, filepath.Join(dir, "data"), node.benchNode)
		if err != nil {
			return err
		}
		defer s.Stop()
		s.settle(ctx, time.Hour)
		return ctx.Err()
	})
	return filepath.Join(dir, "data"), err
}

// copyOfIndex gives a contender a data directory of its own, at the chain's tip.
func (b *bench) copyOfIndex(ctx context.Context, c contender, node *chainNode) (string, error) {
	synced, err := b.syncedIndex(ctx, c, node)
	if err != nil {
		return "", err
	}
	return b.freshCopy(c.name, synced)
}
