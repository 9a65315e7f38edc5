package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

const (
	getHistory = "blockchain.scripthash.get_history"
	subscribe  = "blockchain.scripthash.subscribe"
	getTx      = "blockchain.transaction.get"
)

// exam is what every server is put through.
type exam struct {
	*sample
	loads     []load
	wallet    []string
	questions []rig.Request
	answers   []any // electrod's
}

func (e *exam) prepare(addr string, b *bench, tip int) error {
	deep, length, err := scriptWith(addr, 20_000)
	b.results.note("The deep history has %d entries.", length)
	const many = 500_000
	e.loads = []load{
		newLoad("`get_history`, one at a time", getHistory, 1, quoted(e.scripts(many, true))),
		newLoad("`get_history`, batches of 100", getHistory, 100, quoted(e.scripts(many, true))),
		newLoad("Unused scripts, batches of 100", getHistory, 100, quoted(e.scripts(many, false))),
		newLoad("`listunspent`, batches of 100", "blockchain.scripthash.listunspent", 100, quoted(e.scripts(many, true))),
		newLoad("A 20,000-entry history", getHistory, 1, quoted([]string{deep})),
		newLoad("`get_merkle`", "blockchain.transaction.get_merkle", 1, e.txParams(true)),
		newLoad("`transaction.get`, node with txindex", getTx, 1, e.txParams(false)),
	}
	e.wallet, e.questions = e.scripts(3000, true), e.comparisons(deep, tip)
	return err
}

// serveSuite runs the servers one after another against a node with a txindex, which Fulcrum needs.
func (b *bench) serveSuite(ctx context.Context) error {
	var e exam
	if err := b.withNode(ctx, b.shape.Txs, rig.NodeOptions{REST: true, Args: []string{"-txindex"}}, func(bc *benchChain, node *benchNode) (err error) {
		if e.sample, err = newSample(ctx, bc, node); err != nil {
			return err
		}
		for _, c := range b.everyone() {
			if err := b.examine(ctx, c, node, &e, int(bc.Height)); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return b.withNode(ctx, b.shape.Txs, rig.NodeOptions{REST: true}, func(_ *benchChain, node *benchNode) error {
		s, err := b.launch(ctx, b.variant("256MiB"), node)
		if err != nil {
			return err
		}
		defer s.Stop()
		for _, l := range e.loads {
			rate, err := l.rate(ctx, s.addr, b.period)
			if err != nil {
				return err
			}
			b.results.note("In 256MiB, with a node that has neither txindex nor blockpart: %s: %.0f a second.", strings.TrimSuffix(l.name, ", node with txindex"), rate)
		}
		b.results.note("In 256MiB, peak memory over the sync and those loads: %.0f MiB.", mib(s.memory("VmHWM")))
		return nil
	})
}

func (b *bench) examine(ctx context.Context, c contender, node *benchNode, e *exam, tip int) error {
	s, err := b.launch(ctx, c, node)
	if err != nil {
		return err
	}
	defer s.Stop()
	b.results.add(s.name, "First sync", "s", s.syncTime.Seconds())
	s.settle(ctx, time.Hour)
	b.results.add(s.name, "Index size", "MiB", mib(diskUse(s.dir)))
	if e.loads == nil {
		if err := e.prepare(s.addr, b, tip); err != nil {
			return err
		}
	}
	took, err := loadWallet(s.addr, e.wallet)
	if err != nil {
		return err
	}
	b.results.add(s.name, "Loading a wallet of 3,000 addresses", "s", took.Seconds())
	if err := b.compare(s, e); err != nil {
		return err
	}
	for _, l := range e.loads {
		rate, err := l.rate(ctx, s.addr, b.period)
		if err != nil {
			b.results.note("%s failed %s: %v", s.name, l.name, err)
			break // it may still be busy with that one
		}
		b.results.add(s.name, l.name, perSecond, rate)
	}
	b.results.add(s.name, "Peak memory", "MiB", mib(s.memory("VmHWM")))
	return ctx.Err()
}

// inBatches asks one method about each key, 100 at a time, as Sparrow does.
func inBatches[R, K any](c *rig.Client, method string, keys []K) ([]R, error) {
	results := make([]R, len(keys))
	requests := make([]rig.Request, len(keys))
	for i, key := range keys {
		requests[i] = rig.Request{Method: method, Params: []any{key}, Result: &results[i]}
	}
	for batch := range slices.Chunk(requests, 100) {
		if err := c.Batch(batch); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func loadWallet(addr string, scripts []string) (time.Duration, error) {
	start := time.Now()
	c, err := rig.Dial(addr)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	if _, err := inBatches[string](c, subscribe, scripts); err != nil {
		return 0, err
	}
	histories, err := inBatches[[]model.HistoryItem](c, getHistory, scripts)
	if err != nil {
		return 0, err
	}
	txids, heights := map[string]bool{}, map[int]bool{}
	for _, item := range slices.Concat(histories...) {
		txids[item.TxHash], heights[item.Height] = true, true
	}
	if _, err := inBatches[string](c, getTx, slices.Sorted(maps.Keys(txids))); err != nil {
		return 0, err
	}
	_, err = inBatches[string](c, "blockchain.block.header", slices.Sorted(maps.Keys(heights)))
	return time.Since(start), err
}
