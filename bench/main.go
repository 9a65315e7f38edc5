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
	"slices"
	"strings"
	"syscall"
	"time"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

// bench is one run.
type bench struct {
	dir, bitcoind, program string
	shape                  chaingen.Shape
	rounds                 int
	period                 time.Duration // of each query load
	large                  int           // transactions, in the growth suite
	electrod               contender
	peers                  []contender
	results                results
}

var suites = []struct {
	name, about string
	usual       bool
	run         func(*bench, context.Context) error
}{
	{"sync", "electrod's first sync beside the floor, over REST and RPC, in two amounts of memory", true, (*bench).syncSuite},
	{"serve", "every server's first sync, queries and wallet load; and where their answers differ", true, (*bench).serveSuite},
	{"notify", "how soon wallets hear of a payment, a small block and a full one", true, (*bench).notifySuite},
	{"crowd", "clients that never read, idle connections, and a million-entry history", true, (*bench).crowdSuite},
	{"growth", "electrod's first sync on two sizes of chain, and on one core", false, (*bench).growthSuite},
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	b := &bench{shape: chaingen.Shape{TxsPerBlock: 2000, EmptyTail: 120}}
	flag.IntVar(&b.shape.Txs, "txs", 3_000_000, "transactions in the chain")
	flag.Uint64Var(&b.shape.Seed, "seed", 1, "seed of the chain")
	flag.IntVar(&b.large, "large", 20_000_000, "transactions in the growth suite's larger chain; the smaller has a tenth")
	flag.IntVar(&b.rounds, "rounds", 3, "repeats of electrod's timed syncs, of which the median counts")
	flag.DurationVar(&b.period, "period", 5*time.Second, "how long each kind of query runs")
	flag.StringVar(&b.dir, "dir", ".cache/bench", "where chains are kept and indexes are built")
	flag.StringVar(&b.program, "electrod", "bin/electrod", "path of electrod")
	fulcrum := flag.String("fulcrum", "", "path of Fulcrum 2, to measure beside it")
	electrs := flag.String("electrs", "", "path of electrs 0.10 or 0.11, to measure beside it")
	chart := flag.String("chart", "", "write a chart of the ratios to this SVG file")
	flag.Usage = usage
	flag.Parse()

	b.electrod = b.variant("1GiB")
	if *fulcrum != "" {
		b.peers = append(b.peers, fulcrumContender(*fulcrum))
	}
	if *electrs != "" {
		b.peers = append(b.peers, electrsContender(*electrs))
	}
	if b.bitcoind, err = rig.FindBitcoind(); err != nil {
		return fmt.Errorf("%w; on Debian, scripts/get-test-peers fetches one", err)
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	ran := 0
	for _, suite := range suites {
		if slices.Contains(flag.Args(), suite.name) || (flag.NArg() == 0 && suite.usual) {
			log.Printf("running the %s suite", suite.name)
			if ran, err = ran+1, suite.run(b, ctx); err != nil {
				break
			}
		}
	}
	if err == nil && ran < flag.NArg() {
		err = fmt.Errorf("not all of %v are suites; see -help", flag.Args())
	}
	fmt.Print(b.results.markdown())
	if *chart != "" {
		err = errors.Join(err, os.WriteFile(*chart, b.results.chart(), 0o644))
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(b.dir, "work")))
}

func usage() {
	var text strings.Builder
	for _, suite := range suites {
		if !suite.usual {
			suite.about += " (only if named)"
		}
		fmt.Fprintf(&text, "  %-7s %s\n", suite.name, suite.about)
	}
	fmt.Fprintf(os.Stderr, "usage: bench [flags] [suite...]\n\n%s\n", &text)
	flag.PrintDefaults()
}

// everyone is electrod and then its peers.
func (b *bench) everyone() []contender { return append([]contender{b.electrod}, b.peers...) }

// freshDir empties a directory for a server or a node.
func (b *bench) freshDir(name string) (string, error) {
	dir := filepath.Join(b.dir, "work", name)
	return dir, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
