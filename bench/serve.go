package main

import (
	"context"
	"fmt"
	"time"

	"electrod/internal/testkit/rig"
)

// exam is what every server is put through.
type exam struct {
	loads     []load
	wallets   [][]string // one for each round
	questions []rig.Request
	answers   []any // electrod's
}

// prepareExam draws the questions, unless it has already. It asks s which script has a deep history.
func (b *bench) prepareExam(ctx context.Context, e *exam, s *server, node *chainNode) error {
	if e.loads != nil {
		return nil
	}
	sample := newSample(node.chain)
	if err := sample.drawTxs(ctx, node); err != nil {
		return err
	}
	deep, length, err := scriptWith(s.addr, 20_000)
	if err != nil {
		return err
	}
	b.results.note("The deep history has %d entries.", length)
	const many = 500_000
	e.loads = []load{
		newLoad("`get_history`, one at a time", getHistory, 1, quoted(sample.usedScripts(many))),
		newLoad("`get_history`, batches of 100", getHistory, 100, quoted(sample.usedScripts(many))),
		newLoad("Unused scripts, batches of 100", getHistory, 100, quoted(sample.unusedScripts(many))),
		newLoad("`listunspent`, batches of 100", listUnspent, 100, quoted(sample.usedScripts(many))),
		newLoad("A 20,000-entry history", getHistory, 1, quoted([]string{deep})),
		newLoad("`get_merkle`", getMerkle, 1, sample.txParams(true)),
		newLoad("`transaction.get`", getTx, 1, sample.txParams(false)),
	}
	for range b.rounds {
		e.wallets = append(e.wallets, sample.usedScripts(3000))
	}
	e.questions = sample.comparisons(deep, int(node.chain.Height))
	return nil
}

// withTxindex is the node that Fulcrum needs.
var withTxindex = rig.NodeOptions{REST: true, Args: []string{"-txindex"}}

func (b *bench) serveSuite(ctx context.Context) error {
	var e exam
	usual := func(node *chainNode) error { return b.examineEveryone(ctx, &e, node) }
	little := func(node *chainNode) error { return b.examineInLittleMemory(ctx, &e, node) }
	return b.runParts(
		part{usualMemory, func() error { return b.withNode(ctx, b.shape.Txs, withTxindex, usual) }},
		part{littleMemory, func() error { return b.withNode(ctx, b.shape.Txs, rig.NodeOptions{REST: true}, little) }},
	)
}

// examineEveryone has electrod's builds up together, to take turns, and then each peer alone.
func (b *bench) examineEveryone(ctx context.Context, e *exam, node *chainNode) error {
	builds := b.electrods(usualMemory)
	for _, c := range inTurn(b.rounds-1, builds) { // examine makes the last round
		s, err := b.launch(ctx, c, node.benchNode)
		if err != nil {
			return err
		}
		s.Stop()
		b.results.add(s.name, "First sync", "s", s.startTime.Seconds())
	}
	if err := b.examine(ctx, builds, b.rounds, e, node); err != nil {
		return err
	}
	for _, peer := range b.peers {
		if err := b.examine(ctx, []contender{peer}, 1, e, node); err != nil {
			return fmt.Errorf("%s: %w", peer.name, err)
		}
	}
	return nil
}

// launchAll syncs the contenders one after another, and leaves them running and settled.
func (b *bench) launchAll(ctx context.Context, contenders []contender, node *benchNode) ([]*server, error) {
	var servers []*server
	for _, c := range contenders {
		s, err := b.launch(ctx, c, node)
		if err != nil {
			stopAll(servers)
			return nil, err
		}
		s.settle(ctx, time.Hour)
		servers = append(servers, s)
	}
	return servers, nil
}

func stopAll(servers []*server) {
	for _, s := range servers {
		s.Stop()
	}
}

func (b *bench) examine(ctx context.Context, contenders []contender, rounds int, e *exam, node *chainNode) error {
	servers, err := b.launchAll(ctx, contenders, node.benchNode)
	if err != nil {
		return err
	}
	defer stopAll(servers)
	for _, s := range servers {
		b.results.add(s.name, "First sync", "s", s.startTime.Seconds())
		b.results.add(s.name, "Index size", "MiB", mib(diskUse(s.dir)))
	}
	if err := b.prepareExam(ctx, e, servers[0], node); err != nil {
		return err
	}
	for turn, s := range inTurn(rounds, servers) {
		start := time.Now()
		if err := loadWallet(s.addr, e.wallets[turn/len(servers)]); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		b.results.add(s.name, "Loading a wallet of 3,000 addresses", "s", time.Since(start).Seconds())
	}
	for _, s := range servers {
		if err := b.compare(s, e); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return b.runLoads(ctx, "", servers, rounds, e)
}

func (b *bench) examineInLittleMemory(ctx context.Context, e *exam, node *chainNode) error {
	servers, err := b.launchAll(ctx, b.electrods(littleMemory), node.benchNode)
	if err != nil {
		return err
	}
	defer stopAll(servers)
	if err := b.prepareExam(ctx, e, servers[0], node); err != nil {
		return err
	}
	return b.runLoads(ctx, "In 256MiB without txindex: ", servers, b.rounds, e)
}

// runLoads adds a row for each load and one for the peak memory, with names that start with prefix.
func (b *bench) runLoads(ctx context.Context, prefix string, servers []*server, rounds int, e *exam) error {
	period := b.period / time.Duration(rounds)
	failed := map[*server]bool{} // it may still be busy with that load
	for _, l := range e.loads {
		cursors := map[*server]*cursor{}
		for _, s := range servers {
			cursors[s] = new(cursor)
		}
		for _, s := range inTurn(rounds, servers) {
			if failed[s] {
				continue
			}
			rate, err := l.rate(ctx, s.addr, period, cursors[s])
			if err != nil {
				b.results.note("%s failed %s: %v", s.name, prefix+l.name, err)
				failed[s] = true
				continue
			}
			b.results.add(s.name, prefix+l.name, perSecond, rate)
		}
	}
	for _, s := range servers {
		b.results.add(s.name, prefix+"Peak memory", "MiB", mib(s.peakMemory()))
	}
	return ctx.Err()
}
