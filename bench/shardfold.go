package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"electrod/bench/internal/shard"
	"electrod/bench/internal/slowdisk"
	"electrod/internal/size"
)

// Months pass at full speed, since only their bytes are measured.
var countOnly = slowdisk.Options{CountOnly: true}

// applyMonth adds a month of blocks without folding them, and gives what that wrote.
func (sb shardBench) applyMonth(ctx context.Context, c *shardCopy, t *traffic) (written size.Bytes, err error) {
	defer c.node.Prune()
	if err := t.mineMonth(c.node); err != nil {
		return 0, err
	}
	for range 2 { // the second start flushes the log, which would otherwise count against the fold
		run, err := sb.runIndex(ctx, c, countOnly, "--index.undo-blocks", "0", "--index.fold-share", "1")
		if err != nil {
			return 0, err
		}
		written += run.written
	}
	return written, nil
}

// fold runs the fold that a month of blocks has made due, and any merge that follows from it.
func (sb shardBench) fold(ctx context.Context, c *shardCopy) (indexRun, error) {
	run, err := sb.runIndex(ctx, c, countOnly, "--index.undo-blocks", "0", "--index.fold-share", "0.01")
	if err == nil && !strings.Contains(run.log, "folding") {
		err = fmt.Errorf("electrod index logged no folding:\n%s", run.log)
	}
	return run, err
}

func (sb shardBench) shardFolds(ctx context.Context, c *shardCopy) error {
	t := newTraffic(c.Manifest)
	var folds cost
	var byBlocks, spareDisk size.Bytes
	var monthly []string
	for month := range sb.bench.shard.months {
		written, err := sb.applyMonth(ctx, c, t)
		if err != nil {
			return err
		}
		run, err := sb.fold(ctx, c)
		if err != nil {
			return err
		}
		log.Printf("%s: the fold of month %d wrote %s", c.build.name, month+1, run.written)
		monthly = append(monthly, run.written.String())
		byBlocks += written
		folds = folds.plus(run.cost)
		spareDisk = max(spareDisk, run.spareDisk)
	}
	name := c.build.name
	// A year's figure is too low unless one of these is the merge into the base.
	sb.bench.results.note("Month by month, the folds of %s wrote %s.", name, strings.Join(monthly, ", "))
	measured := fmt.Sprintf("Folds and merges of %d months, reads not slowed", sb.bench.shard.months)
	sb.bench.addCost(name, measured, folds)
	sb.bench.results.add(name, measured, "MiB of spare disk", mib(spareDisk))
	toMainnetYear := shard.Count / sb.bench.shard.scale * 12 / float64(sb.bench.shard.months) / 1e9
	const year = "Extrapolated to a year of mainnet: "
	sb.bench.results.add(name, year+"folds and merges", "GB written", float64(folds.written)*toMainnetYear)
	sb.bench.results.add(name, year+"applying blocks", "GB written", float64(byBlocks)*toMainnetYear)
	return nil
}

// foldedShard is a shard after some months of blocks and one fold.
func (sb shardBench) foldedShard(ctx context.Context, from *writtenShard) (*writtenShard, error) {
	name := fmt.Sprintf("shard-%g-%s-after-%d-months", sb.bench.shard.scale, from.build.name, sb.bench.shard.young)
	dir, err := sb.bench.cached(name, []string{from.writer, from.build.program}, func(dir string) error {
		return sb.withCopy(from, func(c *shardCopy) error { return sb.foldInto(ctx, c, dir) })
	})
	if err != nil {
		return nil, err
	}
	return loadShard(from.build, from.writer, dir)
}

func (sb shardBench) foldInto(ctx context.Context, c *shardCopy, dir string) error {
	t := newTraffic(c.Manifest)
	for range sb.bench.shard.young {
		if _, err := sb.applyMonth(ctx, c, t); err != nil {
			return err
		}
	}
	if _, err := sb.fold(ctx, c); err != nil {
		return err
	}
	if err := os.Rename(c.dir, filepath.Join(dir, shard.DataDir)); err != nil {
		return err
	}
	manifest := *c.Manifest
	manifest.Headers = c.node.Headers()
	manifest.Spendable = t.old
	return manifest.Save(filepath.Join(dir, shard.ManifestFile))
}

// shardFilters compares a wallet's first load with elastic filters and with none, whose memory then goes to the caches.
func (sb shardBench) shardFilters(ctx context.Context, shards []*writtenShard) error {
	var folded []*writtenShard
	for _, s := range shards {
		later, err := sb.foldedShard(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.build.name, err)
		}
		folded = append(folded, later)
	}
	for _, policy := range []string{elasticFilters, noFilters} {
		err := sb.onCopies(ctx, inTurn(sb.bench.rounds, folded), func(ctx context.Context, c *shardCopy) error {
			costs, err := sb.loadShardWallet(ctx, c, policy, false)
			if err != nil {
				return err
			}
			prefix := "After a fold, filters " + policy + ": "
			sb.bench.results.add(c.build.name, prefix+"starting", "reads", float64(costs.starting.reads))
			sb.bench.addReads(c.build.name, prefix+"`subscribe` and `get_history`", costs.subscribing.plus(costs.histories))
			if policy != noFilters {
				sb.bench.results.add(c.build.name, prefix+"of 4,000 addresses, in all tiers", "wasted reads", costs.wasted)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// shardMigration has this build take over the baseline's shard, on the slow disk, and checks its answers afterwards.
func (sb shardBench) shardMigration(ctx context.Context, shards []*writtenShard) error {
	if len(shards) < 2 {
		sb.bench.results.note("No migration was measured: that takes both -electrod and -baseline.")
		return nil
	}
	old := *shards[1]
	old.build = shards[0].build
	return sb.withCopy(&old, func(c *shardCopy) error {
		run, err := sb.runIndex(ctx, c, slowdisk.Options{})
		if err != nil {
			return err
		}
		const name = "Migrating the baseline's shard"
		sb.bench.addCost(c.build.name, name, run.cost)
		sb.bench.results.add(c.build.name, name, "MiB of spare disk", mib(run.spareDisk))
		sb.bench.results.add(c.build.name, name, "MiB of memory", mib(run.peakMemory))
		sb.bench.results.add(c.build.name, "The migrated shard", "bytes a transaction",
			float64(diskUse(c.dir))/float64(c.Txs))
		_, err = sb.loadShardWallet(ctx, c, elasticFilters, false)
		return err
	})
}
