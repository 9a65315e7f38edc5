// Command bench measures electrod, and any other Electrum servers it is given,
// against one real node and one generated chain. Figures from one run are
// comparable; the ratios carry over to other machines and the seconds do not.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"electrod/bench/internal/shard"
	"electrod/bench/internal/slowdisk"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

// bench is one run.
type bench struct {
	dir       string
	bitcoind  string
	chartFile string
	shape     chaingen.Shape
	rounds    int
	period    time.Duration // of each query load, over all rounds
	large     int           // transactions, in the growth suite
	only      regexp.Regexp // the parts of suites to run
	shard     shardSettings
	shim      slowdisk.Shim // once it is built
	builds    []build       // electrod, and then any baseline
	peers     []contender
	results   results
}

type suite struct {
	name  string
	about string
	parts string // what -only chooses from
	usual bool
	run   func(*bench, context.Context) error
}

var suites = []suite{
	{
		name: "sync", usual: true, run: (*bench).syncSuite,
		about: "the first sync beside the floor: from block files, over REST and RPC, and the peers'",
		parts: "files rest-1GiB rest-256MiB rpc peers",
	},
	{
		name: "serve", usual: true, run: (*bench).serveSuite,
		about: "every server's wallet load and queries, first asked and repeated; and where their answers differ",
		parts: "txindex files 256MiB",
	},
	{
		name: "notify", usual: true,
		run:   func(b *bench, ctx context.Context) error { return b.notices().notifySuite(ctx) },
		about: "how soon wallets hear of a payment, a small block and a full one",
		parts: "small full",
	},
	{
		name: "crowd", usual: true,
		run:   func(b *bench, ctx context.Context) error { return b.crowds().crowdSuite(ctx) },
		about: "clients that never read, idle connections, and a million-entry history",
		parts: "hogs idlers million",
	},
	{
		name: "growth", run: (*bench).growthSuite,
		about: "electrod's first sync on two sizes of chain, and on one core",
		parts: "small one-core large",
	},
	{
		name: "cold", run: (*bench).coldSuite,
		about: "a wallet's first load from every server, just started on a simulated slow disk",
		parts: "1GiB 256MiB",
	},
	{
		name:  "shard",
		run:   func(b *bench, ctx context.Context) error { return b.shards().shardSuite(ctx) },
		about: "electrod on one shard of mainnet's density, on that disk",
		parts: "size wallet recent deep block mempool filters folds migration",
	},
	{
		name:  "pruned",
		run:   func(b *bench, ctx context.Context) error { return b.pruning().prunedSuite(ctx) },
		about: "the first sync beside a pruned node, from two real peers on loopback and from twelve slow mocks",
		parts: "near far",
	},
	{
		name: "silent", run: (*bench).silentSuite,
		about: "the arithmetic of a scan for silent payments, on each path that this processor has",
		parts: "none",
	},
	{
		name: "lookup", run: (*bench).lookupSuite,
		about: "a wallet by its descriptor beside its load over Electrum, and the totals of a deep address",
		parts: "none",
	},
	{
		name: "prepare", run: (*bench).prepareSuite,
		about: "measures nothing, and makes what the others keep under -dir",
		parts: "indexes growth shards",
	},
	{
		name: "soak", run: (*bench).soakSuite,
		about: "a plain wallet in 256MiB, beside greedy, stalled and vanishing clients and a node in trouble",
		parts: "the gangs of soakcrowd.go, which all run at once",
	},
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	b, err := parseFlags()
	if err != nil {
		return err
	}
	chosen, err := chooseSuites(flag.Args())
	if err != nil {
		return err
	}
	if err := b.examineBuilds(ctx); err != nil {
		return err
	}
	for _, s := range chosen {
		log.Printf("running the %s suite", s.name)
		err = s.run(b, ctx)
		if err != nil {
			break
		}
	}
	fmt.Print(b.results.markdown())
	if b.chartFile != "" {
		err = errors.Join(err, os.WriteFile(b.chartFile, b.results.chart(), 0o644))
	}
	return errors.Join(err, os.RemoveAll(b.workDir()))
}

func parseFlags() (*bench, error) {
	b := &bench{shape: chaingen.Shape{TxsPerBlock: 2000, EmptyTail: 120}}
	current := build{name: "electrod", source: "."}
	baseline := build{name: "baseline"}
	flag.IntVar(&b.shape.Txs, "txs", 3_000_000, "transactions in the chain")
	flag.Uint64Var(&b.shape.Seed, "seed", 1, "seed of the chain")
	flag.IntVar(&b.large, "large", 20_000_000, "transactions in the growth suite's larger chain; the smaller has a tenth")
	flag.IntVar(&b.rounds, "rounds", 3, "repeats of the short measures, of which the median counts")
	flag.DurationVar(&b.period, "period", 3*time.Second, "how long each kind of query runs at most, over all rounds")
	flag.TextVar(&b.only, "only", regexp.MustCompile(""), "run only the parts of suites that match this `regexp`")
	flag.StringVar(&b.dir, "dir", ".cache/bench", "where chains are kept and indexes are built")
	flag.StringVar(&current.program, "electrod", "bin/electrod", `path of electrod; "" measures the baseline alone`)
	flag.StringVar(&baseline.program, "baseline", "", "path of another build of electrod, to measure in turn with it")
	flag.StringVar(&baseline.source, "baseline-source", "", "a checkout of the baseline, which the shard suite needs")
	flag.Float64Var(&b.shard.scale, "scale", 1, "the part of a shard and of its mempool to use, to try the suite quickly")
	flag.IntVar(&b.shard.divisor, "cache-divisor", shard.Count, "what divides the shard's block cache and filters")
	flag.IntVar(&b.shard.mempool, "mempool", 300_000, "transactions in the shard's mempool")
	flag.IntVar(&b.shard.months, "months", 12, "months of the shard's folds to measure")
	flag.IntVar(&b.shard.young, "young", 1, "months to fold into the shard before its filters are measured")
	fulcrum := flag.String("fulcrum", "", "path of Fulcrum 2, to measure beside it")
	electrs := flag.String("electrs", "", "path of electrs 0.10 or 0.11, to measure beside it")
	flag.StringVar(&b.chartFile, "chart", "", "write a chart of the ratios to this SVG file")
	flag.Usage = usage
	flag.Parse()

	if min(b.rounds, b.shard.divisor, b.shard.mempool, b.shard.months, b.shard.young) < 1 {
		return nil, errors.New("-rounds, -cache-divisor, -mempool, -months and -young must be at least 1")
	}
	b.builds = slices.DeleteFunc([]build{current, baseline}, func(one build) bool { return one.program == "" })
	if len(b.builds) == 0 {
		return nil, errors.New("there is nothing to measure; give -electrod or -baseline")
	}
	b.results.servers = []string{b.builds[0].name}
	if *fulcrum != "" {
		b.peers = append(b.peers, fulcrumContender(*fulcrum))
	}
	if *electrs != "" {
		b.peers = append(b.peers, electrsContender(*electrs))
	}
	var err error
	b.bitcoind, err = rig.FindBitcoind()
	if err != nil {
		return nil, fmt.Errorf("%w; on Debian, scripts/get-test-peers fetches one", err)
	}
	b.dir, err = filepath.Abs(b.dir)
	return b, err
}

// chooseSuites finds the named suites, or with no names the usual ones.
func chooseSuites(names []string) ([]suite, error) {
	var chosen []suite
	for _, s := range suites {
		if slices.Contains(names, s.name) || (len(names) == 0 && s.usual) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) < len(names) {
		return nil, fmt.Errorf("not all of %v are suites; see -help", names)
	}
	return chosen, nil
}

func usage() {
	var text strings.Builder
	for _, s := range suites {
		if !s.usual {
			s.about += " (only if named)"
		}
		fmt.Fprintf(&text, "  %-7s %s\n          parts: %s\n", s.name, s.about, s.parts)
	}
	fmt.Fprintf(os.Stderr, "usage: bench [flags] [suite...]\n\n%s\n", &text)
	flag.PrintDefaults()
}

// part is a piece of a suite that -only can choose.
type part struct {
	name string
	run  func() error
}

// runParts runs the chosen parts in order, until one fails.
func (b *bench) runParts(parts ...part) error {
	for _, p := range parts {
		if !b.only.MatchString(p.name) {
			continue
		}
		start := time.Now()
		if err := p.run(); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		log.Printf("the part %q took %s", p.name, time.Since(start).Round(time.Second))
	}
	return nil
}

// inTurn repeats items for each round, every other time backwards, so that neither noise nor drift favours one.
func inTurn[T any](rounds int, items []T) []T {
	var turns []T
	order := slices.Clone(items)
	for range rounds {
		turns = append(turns, order...)
		slices.Reverse(order)
	}
	return turns
}

// workDir is removed when the run ends. Runs can share the rest of b.dir.
func (b *bench) workDir() string { return filepath.Join(b.dir, fmt.Sprint("work-", os.Getpid())) }

// freshDir empties a directory for a server or a node.
func (b *bench) freshDir(name string) (string, error) {
	dir := filepath.Join(b.workDir(), name)
	return dir, emptyDir(dir)
}

func emptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}
