package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"electrod/bench/internal/shard"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/model"
)

// shardSettings are the shard suite's flags.
type shardSettings struct {
	scale   float64
	divisor int // of the block cache and the filters
	mempool int // transactions
	months  int // of folds to measure
	young   int // months that are folded before the filters are measured
}

// shardBench measures one shard of mainnet's density.
type shardBench struct{ bench *bench }

func (b *bench) shards() shardBench { return shardBench{b} }

// shardSuite measures each build on one shard of mainnet, in its own format, on the slow disk.
func (sb shardBench) shardSuite(ctx context.Context) error {
	var shards []*writtenShard
	for _, one := range sb.bench.builds {
		s, err := sb.writeShard(ctx, one)
		if err != nil {
			return err
		}
		sb.bench.results.note("The shard of %s: %d transactions, %d scripts, %d entries and %d coins.",
			one.name, s.Txs, s.Scripts, s.Entries, s.Coins)
		shards = append(shards, s)
	}
	onEach := func(name string, rounds int, measure shardMeasure) part {
		return part{name, func() error { return sb.onCopies(ctx, inTurn(rounds, shards), measure) }}
	}
	return sb.bench.runParts(
		onEach("size", 1, sb.shardSize),
		onEach("wallet", sb.bench.rounds, sb.shardWallet),
		onEach("recent", 1, sb.shardWalletBeforeAFold),
		onEach("deep", sb.bench.rounds, sb.shardDeep),
		onEach("block", sb.bench.rounds, sb.shardBlock),
		onEach("mempool", 1, sb.shardMempool),
		part{"filters", func() error { return sb.shardFilters(ctx, shards) }},
		onEach("folds", 1, sb.shardFolds),
		part{"migration", func() error { return sb.shardMigration(ctx, shards) }},
	)
}

// shardMeasure adds rows for the build whose shard it is given.
type shardMeasure func(context.Context, *shardCopy) error

func (sb shardBench) onCopies(ctx context.Context, turns []*writtenShard, use shardMeasure) error {
	for _, s := range turns {
		err := sb.withCopy(s, func(c *shardCopy) error { return use(ctx, c) })
		if err != nil {
			return fmt.Errorf("%s: %w", s.build.name, err)
		}
	}
	return nil
}

// shardSize corrects for the shard's short transaction numbers. Only a history's entries need it: a txid's
// entry makes up for its number with a sparser prefix, and a coin with a longer output index.
func (sb shardBench) shardSize(_ context.Context, c *shardCopy) error {
	written := diskUse(c.dir)
	corrected := written + size.Bytes(c.Entries*shard.Bits/8)
	txs := float64(c.Txs)
	sb.bench.results.add(c.build.name, "The shard as written", "bytes a transaction", float64(written)/txs)
	sb.bench.results.add(c.build.name, "With 5 more bits an entry, as on mainnet", "bytes a transaction",
		float64(corrected)/txs)
	return nil
}

// walletCosts are those of a first load's steps.
type walletCosts struct {
	starting    cost
	subscribing cost
	histories   cost
	locating    cost
	wasted      float64 // reads that the filters let through in vain, by the server's own count
}

// loadShardWallet loads the shard's wallet from a server that has just started, and checks its histories.
func (sb shardBench) loadShardWallet(
	ctx context.Context, c *shardCopy, policy string, locate bool,
) (walletCosts, error) {
	s, starting, err := sb.serveShardQuietly(ctx, c, policy)
	if err != nil {
		return walletCosts{}, err
	}
	defer s.Kill()
	w, err := s.newWallet(scriptsOf(c.Wallet...))
	if err != nil {
		return walletCosts{}, err
	}
	defer w.client.Close()
	costs := walletCosts{starting: starting}
	step := func(work func() error, into *cost) func() error {
		return func() (err error) {
			*into, err = s.measure(ctx, work)
			return err
		}
	}
	steps := []func() error{step(w.subscribe, &costs.subscribing), step(w.getHistories, &costs.histories)}
	if locate {
		steps = append(steps, step(w.getTxs, &costs.locating))
	}
	if err := inOrder(steps...); err != nil {
		return costs, err
	}
	costs.wasted, err = s.metric(ctx, "electrod_filter_wasted_reads_total")
	return costs, errors.Join(err, checkHistories(w.histories, c.Wallet...), sb.bench.checkShim(s))
}

func scriptsOf(addresses ...shard.Address) (scripts []string) {
	for _, address := range addresses {
		scripts = append(scripts, address.Script.String())
	}
	return scripts
}

// checkHistories takes the histories of the used addresses, in order.
func checkHistories(got [][]model.HistoryItem, addresses ...shard.Address) error {
	isUnused := func(a shard.Address) bool { return len(a.History) == 0 }
	sameTx := func(item model.HistoryItem, id chain.TxID) bool { return item.TxHash == id.String() }
	sameHistory := func(items []model.HistoryItem, a shard.Address) bool {
		return slices.EqualFunc(items, a.History, sameTx)
	}
	used := slices.DeleteFunc(slices.Clone(addresses), isUnused)
	if !slices.EqualFunc(got, used, sameHistory) {
		return errors.New("the server's histories are not those that were written")
	}
	return nil
}

func (sb shardBench) shardWallet(ctx context.Context, c *shardCopy) error {
	costs, err := sb.loadShardWallet(ctx, c, elasticFilters, true)
	if err != nil {
		return err
	}
	name := c.build.name
	whole := costs.subscribing.plus(costs.histories).plus(costs.locating)
	sb.bench.addCost(name, "A wallet of 3,000 used and 1,000 unused addresses", whole)
	sb.bench.addReads(name, "Its `subscribe`", costs.subscribing)
	sb.bench.addReads(name, "Its `get_history`", costs.histories)
	sb.bench.addReads(name, "Its 12,000 `transaction.get`", costs.locating)
	return nil
}

// shardWalletBeforeAFold has a month of blocks in the recent tier, which is the most that it usually holds.
func (sb shardBench) shardWalletBeforeAFold(ctx context.Context, c *shardCopy) error {
	if _, err := sb.applyMonth(ctx, c, newTraffic(c.Manifest)); err != nil {
		return err
	}
	costs, err := sb.loadShardWallet(ctx, c, elasticFilters, false)
	if err != nil {
		return err
	}
	sb.bench.addReads(c.build.name, "Before a fold: starting", costs.starting)
	sb.bench.addReads(c.build.name, "Before a fold: `subscribe` and `get_history`",
		costs.subscribing.plus(costs.histories))
	return nil
}

func (sb shardBench) shardDeep(ctx context.Context, c *shardCopy) error {
	s, _, err := sb.serveShardQuietly(ctx, c, elasticFilters)
	if err != nil {
		return err
	}
	defer s.Kill()
	w, err := s.newWallet(nil)
	if err != nil {
		return err
	}
	defer w.client.Close()
	w.used = scriptsOf(c.Deep)
	spent, err := s.measure(ctx, w.getHistories)
	if err != nil {
		return err
	}
	sb.bench.addCost(s.name, "One address with 20,000 entries", spent)
	return errors.Join(checkHistories(w.histories, c.Deep), sb.bench.checkShim(s))
}

// shardBlock counts from when the server asks for the block, since the stand-in has no ZMQ to announce it.
func (sb shardBench) shardBlock(ctx context.Context, c *shardCopy) error {
	txs := newTraffic(c.Manifest).spendOld(7000)
	s, _, err := sb.serveShardQuietly(ctx, c, elasticFilters)
	if err != nil {
		return err
	}
	defer s.Kill()
	wallet, err := dialRaw(s.addr)
	if err != nil {
		return err
	}
	defer wallet.Close()
	if err := wallet.SetDeadline(time.Now().Add(notifyPatience)); err != nil {
		return err
	}
	if err := wallet.exchange(requestLine(subscribeToHeaders, "")); err != nil {
		return err
	}
	var heard time.Time
	spent, err := s.measure(ctx, func() error {
		if err := mine(c.node, txs); err != nil {
			return err
		}
		err := wallet.awaitNotices(subscribeToHeaders, 1)
		heard = time.Now()
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, s.Log())
	}
	spent.time = heard.Sub(c.node.BlockSentAt())
	sb.bench.addCost(s.name, "A block of 7,000 inputs, none seen in the mempool", spent)
	return sb.bench.checkShim(s)
}
