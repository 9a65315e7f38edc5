package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"electrod/internal/testkit/rig"
)

// withTxindex is the node that Fulcrum needs.
var withTxindex = rig.NodeOptions{REST: true, Args: []string{"-txindex"}}

// What the names of a part's rows begin with.
const (
	onFiles     = "From block files, without txindex: "
	inLittleRAM = "In 256MiB, without txindex or block files: "
)

// serveSuite has servers take turns. Each has just started, on an index that is in the kernel's cache.
func (b *bench) serveSuite(ctx context.Context) error {
	var e exam
	servePart := func(name string, o rig.NodeOptions, contenders []contender, examine examiner) part {
		return part{name, func() error {
			return b.withNode(ctx, b.shape.Txs, o, func(node *chainNode) error {
				return b.serve(ctx, &e, contenders, node, examine)
			})
		}}
	}
	plain := rig.NodeOptions{REST: true}
	return b.runParts(
		servePart("txindex", withTxindex, slices.Concat(b.electrods(usualMemory), b.peers), b.examineFully),
		servePart("files", plain, b.electrodsOnFiles(usualMemory), b.examineOnFiles),
		servePart(littleMemory, plain, b.electrods(littleMemory), b.examineInLittleMemory),
	)
}

// examiner adds the rows of one part.
type examiner func(context.Context, *exam, []*server) error

func (b *bench) serve(ctx context.Context, e *exam, contenders []contender, node *chainNode, examine examiner) error {
	if err := e.prepare(ctx, node, b.rounds); err != nil {
		return err
	}
	var servers []*server
	for _, c := range contenders {
		s, err := b.launchWarm(ctx, c, node)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		defer s.Kill()
		s.settle(ctx, time.Hour)
		if err := checkSource(c, s); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		servers = append(servers, s)
	}
	return examine(ctx, e, servers)
}

func (b *bench) launchWarm(ctx context.Context, c contender, node *chainNode) (*server, error) {
	dir, err := b.copyOfIndex(ctx, c, node)
	if err != nil {
		return nil, err
	}
	if err := warm(dir); err != nil {
		return nil, err
	}
	return launchIn(ctx, c, dir, node.benchNode)
}

func (b *bench) examineFully(ctx context.Context, e *exam, servers []*server) error {
	if err := b.loadWallets("", e, servers); err != nil {
		return err
	}
	deep, err := b.runAllLoads(ctx, "", e, servers)
	if err != nil {
		return err
	}
	return b.compare(servers, e.sample.comparisons(deep, e.tip))
}

// examineOnFiles repeats the rows that need raw transactions. The peers keep their figures, and their txindex.
func (b *bench) examineOnFiles(ctx context.Context, e *exam, servers []*server) error {
	if err := b.loadWallets(onFiles, e, servers); err != nil {
		return err
	}
	b.runLoad(ctx, onFiles, e.rawTxs, servers)
	for _, peer := range b.peers {
		for _, row := range b.results.rows {
			figure := row.value(peer.name)
			if b.results.find(onFiles+row.name, row.unit) >= 0 && !math.IsNaN(figure) {
				b.results.add(peer.name, onFiles+row.name, row.unit, figure)
				b.results.note("In the rows from block files, %s has its figures with txindex.", peer.name)
			}
		}
	}
	return ctx.Err()
}

func (b *bench) examineInLittleMemory(ctx context.Context, e *exam, servers []*server) error {
	_, err := b.runAllLoads(ctx, inLittleRAM, e, servers)
	return err
}

// loadWallets loads a new wallet in each round, and then the first one again. A slow server is timed only once.
func (b *bench) loadWallets(prefix string, e *exam, servers []*server) error {
	const tooSlow = 10 * time.Second
	slow := map[*server]bool{}
	timeLoad := func(s *server, which string, scripts []string) error {
		if slow[s] {
			return nil
		}
		start := time.Now()
		if err := loadWallet(s.addr, scripts); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		took := time.Since(start)
		slow[s] = took > tooSlow
		b.results.add(s.name, prefix+"A wallet of 3,000 used addresses, "+which, "s", took.Seconds())
		return nil
	}
	for turn, s := range inTurn(b.rounds, servers) {
		if err := timeLoad(s, "first load", e.wallets[turn/len(servers)]); err != nil {
			return err
		}
	}
	for _, s := range servers {
		if err := timeLoad(s, "second load", e.wallets[0]); err != nil {
			return err
		}
	}
	return nil
}

// runAllLoads adds rows for the loads and the peak memory, and gives the script with the deep history.
func (b *bench) runAllLoads(ctx context.Context, prefix string, e *exam, servers []*server) (deep string, err error) {
	for _, l := range slices.Concat(e.scriptLoads, []load{e.rawTxs, e.proofs}) {
		b.runLoad(ctx, prefix, l, servers)
	}
	// Only now, since the search fills that server's caches.
	deep, length, err := scriptWith(servers[0].addr, 20_000)
	if err != nil {
		return "", err
	}
	b.results.note("The deep history has %d entries.", length)
	deepLoad := newLoad("A 20,000-entry history", getHistory, 1, quoted([]string{deep}))
	b.takeTurns(prefix+deepLoad.name+", repeated", servers, func(s *server, _ int) (pace, error) {
		return deepLoad.repeat(ctx, s.addr, b.roundPeriod())
	})
	for _, s := range servers {
		b.results.add(s.name, prefix+"Peak memory", "MiB", mib(s.peakMemory()))
	}
	return deep, ctx.Err()
}

// repeatedCalls is how many different questions a repeated load has at most, as a few large wallets that poll.
const repeatedCalls = 10_000

// runLoad adds a row for questions that a server has never been asked, and one for those that it has.
func (b *bench) runLoad(ctx context.Context, prefix string, l load, servers []*server) {
	asked := map[*server]load{}
	b.takeTurns(prefix+l.name+", first touch", servers, func(s *server, round int) (pace, error) {
		questions := l.share(round, b.rounds)
		done, err := questions.once(ctx, s.addr, b.roundPeriod())
		if round == 0 && err == nil {
			asked[s] = questions.first(min(done.lines, repeatedCalls/l.calls))
		}
		return done, err
	})
	servers = slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return len(asked[s].lines) == 0 })
	b.takeTurns(prefix+l.name+", repeated", servers, func(s *server, round int) (pace, error) {
		if round > 0 {
			return asked[s].overAndOver(ctx, s.addr, b.roundPeriod())
		}
		return asked[s].repeat(ctx, s.addr, b.roundPeriod())
	})
}

func (b *bench) roundPeriod() time.Duration { return b.period / time.Duration(b.rounds) }

// takeTurns adds a row of rates. A server that fails is left alone, since it may still be busy.
func (b *bench) takeTurns(name string, servers []*server, measure func(s *server, round int) (pace, error)) {
	failed := map[*server]bool{}
	for turn, s := range inTurn(b.rounds, servers) {
		if failed[s] {
			continue
		}
		done, err := measure(s, turn/len(servers))
		if err != nil {
			b.results.note("WARNING: %s failed %s: %v", s.name, name, err)
			failed[s] = true
			continue
		}
		b.results.add(s.name, name, perSecond, done.rate)
	}
}
