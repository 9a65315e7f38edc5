// Command bench measures electrod on a generated chain in a real node. Every
// figure is set beside another from the same run, since the ratio carries over
// to other machines and the seconds do not.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"electrod/internal/chaingen"
	"electrod/internal/rig"
)

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	shape := chaingen.Shape{TxsPerBlock: 2000, EmptyTail: 120}
	flag.IntVar(&shape.Txs, "txs", 3_000_000, "transactions in the chain")
	flag.Uint64Var(&shape.Seed, "seed", 1, "seed of the chain")
	program := flag.String("electrod", "bin/electrod", "the program to measure")
	cache := flag.String("dir", ".cache/bench", "where chains are kept and indexes are built")
	rounds := flag.Int("rounds", 3, "repeats, of which the median counts")
	flag.Parse()

	bitcoind, err := rig.FindBitcoind()
	if err != nil {
		return fmt.Errorf("%w; on Debian, scripts/get-test-peers fetches one", err)
	}
	dir, err := filepath.Abs(*cache)
	if err != nil {
		return err
	}
	c, err := prepareChain(ctx, dir, bitcoind, shape)
	if err != nil {
		return err
	}
	fmt.Println("Chain:", c)
	node, err := c.startNode(ctx, rig.NodeOptions{REST: true})
	if err != nil {
		return err
	}
	defer node.Stop()

	var floors, syncs []time.Duration
	for range *rounds {
		floor, err := measureFloor(ctx, &node.RPC, c.Height)
		if err != nil {
			return err
		}
		work := filepath.Join(dir, "work")
		if err := os.RemoveAll(work); err != nil {
			return err
		}
		if err := os.MkdirAll(work, 0o700); err != nil {
			return err
		}
		server := rig.NewElectrod(*program, work, &node.RPC)
		start := time.Now()
		if err := server.Start("serve"); err != nil {
			return err
		}
		err = server.AwaitReady(ctx)
		floors, syncs = append(floors, floor), append(syncs, time.Since(start))
		if server.Stop(); err != nil {
			return err
		}
		log.Printf("floor %.2f s, first sync %.2f s", floor.Seconds(), syncs[len(syncs)-1].Seconds())
	}
	floor, sync := median(floors).Seconds(), median(syncs).Seconds()
	fmt.Printf("Floor: %.2f s\nFirst sync: %.2f s, %.2f times the floor\n", floor, sync, sync/floor)
	return nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
