package main

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
)

// syncFigures are medians over the rounds.
type syncFigures struct{ seconds, floor, overFloor, memory, size, peakDisk float64 }

type floorFunc func(context.Context, *rig.RPC, chain.Height) (time.Duration, error)

// timeSync takes the floor right before each sync, so that both meet the same noise.
func (b *bench) timeSync(ctx context.Context, c contender, bc *benchChain, node *benchNode, floor floorFunc) (syncFigures, error) {
	var rounds [6][]float64
	for range b.rounds {
		least, err := floor(ctx, &node.RPC, bc.Height)
		if err != nil {
			return syncFigures{}, err
		}
		s, err := b.launch(ctx, c, node)
		if err != nil {
			return syncFigures{}, err
		}
		memory := s.memory("VmHWM")
		s.Stop()
		for i, v := range []float64{s.syncTime.Seconds(), least.Seconds(), s.syncTime.Seconds() / least.Seconds(), mib(memory), mib(diskUse(s.dir)), mib(s.peakDisk)} {
			rounds[i] = append(rounds[i], v)
		}
	}
	return syncFigures{median(rounds[0]), median(rounds[1]), median(rounds[2]), median(rounds[3]), median(rounds[4]), median(rounds[5])}, nil
}

func (f syncFigures) String() string {
	return fmt.Sprintf("%.2f s, %.2f× the floor of %.2f s; peak memory %.0f MiB; index %.0f MiB, and %.2f× that at its peak", f.seconds, f.overFloor, f.floor, f.memory, f.size, f.peakDisk/f.size)
}

// withNode runs use against a node on a chain of so many transactions.
func (b *bench) withNode(ctx context.Context, txs int, o rig.NodeOptions, use func(*benchChain, *benchNode) error) error {
	shape := b.shape
	shape.Txs = txs
	bc, err := prepareChain(ctx, b.dir, b.bitcoind, shape)
	if err != nil {
		return err
	}
	node, err := bc.startNode(ctx, o)
	if err != nil {
		return err
	}
	defer node.Stop()
	return use(bc, node)
}

// variant is electrod with other memory, or under a wrapper such as taskset.
func (b *bench) variant(memory string, wrapper ...string) contender {
	return electrodContender(b.program, memory, wrapper...)
}

func (b *bench) syncSuite(ctx context.Context) error {
	if err := b.withNode(ctx, b.shape.Txs, rig.NodeOptions{REST: true}, func(bc *benchChain, node *benchNode) error {
		b.results.note("The chain: %s.", bc)
		for _, memory := range []string{"1GiB", "256MiB"} {
			figures, err := b.timeSync(ctx, b.variant(memory), bc, node, restFloor)
			if err != nil {
				return err
			}
			b.results.note("First sync over REST in %s: %s; %.0f bytes a transaction.", memory, figures, figures.size*(1<<20)/float64(bc.Txs))
		}
		return nil
	}); err != nil {
		return err
	}
	return b.withNode(ctx, b.shape.Txs, rig.NodeOptions{}, func(bc *benchChain, node *benchNode) error {
		figures, err := b.timeSync(ctx, b.electrod, bc, node, rpcFloor)
		if err == nil {
			b.results.note("First sync over RPC, where the floor is only fetching the blocks that way: %s.", figures)
		}
		return err
	})
}

func (b *bench) growthSuite(ctx context.Context) error {
	for _, txs := range []int{b.large / 10, b.large} {
		if err := b.withNode(ctx, txs, rig.NodeOptions{REST: true}, func(bc *benchChain, node *benchNode) error {
			variants := map[string]contender{"in 256MiB": b.variant("256MiB")}
			if txs < b.large { // the node shares that core, as it shares both otherwise
				variants["in 256MiB on one core"] = b.variant("256MiB", "taskset", "-c", "0")
			}
			for _, name := range slices.Sorted(maps.Keys(variants)) {
				if strings.HasSuffix(name, "core") {
					if err := exec.CommandContext(ctx, "taskset", "-acp", "0", fmt.Sprint(node.PID())).Run(); err != nil {
						return err
					}
				}
				figures, err := b.timeSync(ctx, variants[name], bc, node, restFloor)
				if err != nil {
					return err
				}
				b.results.note("First sync of %d transactions %s: %.2f µs a transaction; %s.", txs, name, figures.seconds*1e6/float64(bc.Txs), figures)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
