package main

import (
	"context"
	"fmt"
	"os/exec"

	"electrod/internal/testkit/rig"
)

// syncSetup is one way to run a first sync.
type syncSetup struct {
	txs     int
	memory  string
	overRPC bool
	oneCore bool // which the node shares, as it shares all otherwise
}

func (s syncSetup) String() string {
	text := fmt.Sprintf("First sync of %g million in %s", float64(s.txs)/1e6, s.memory)
	if s.overRPC {
		text += " over RPC"
	}
	if s.oneCore {
		text += " on one core"
	}
	return text
}

func (b *bench) syncSuite(ctx context.Context) error {
	return b.runParts(
		b.syncPart(ctx, "rest-1GiB", syncSetup{txs: b.shape.Txs, memory: usualMemory}),
		b.syncPart(ctx, "rest-256MiB", syncSetup{txs: b.shape.Txs, memory: littleMemory}),
		b.syncPart(ctx, "rpc", syncSetup{txs: b.shape.Txs, memory: usualMemory, overRPC: true}),
	)
}

func (b *bench) growthSuite(ctx context.Context) error {
	return b.runParts(
		b.syncPart(ctx, "small", syncSetup{txs: b.large / 10, memory: littleMemory}),
		b.syncPart(ctx, "one-core", syncSetup{txs: b.large / 10, memory: littleMemory, oneCore: true}),
		b.syncPart(ctx, "large", syncSetup{txs: b.large, memory: littleMemory}),
	)
}

func (b *bench) syncPart(ctx context.Context, name string, setup syncSetup) part {
	return part{name, func() error {
		return b.withNode(ctx, setup.txs, rig.NodeOptions{REST: !setup.overRPC}, func(node *chainNode) error {
			return b.timeSyncs(ctx, setup, node)
		})
	}}
}

func (b *bench) timeSyncs(ctx context.Context, setup syncSetup, node *chainNode) error {
	b.results.note("The chain: %s.", node.chain)
	if setup.oneCore {
		pin := exec.CommandContext(ctx, "taskset", "-acp", "0", fmt.Sprint(node.PID()))
		if err := pin.Run(); err != nil {
			return err
		}
	}
	for _, c := range inTurn(b.rounds, b.electrods(setup.memory)) {
		if setup.oneCore {
			c = c.under("taskset", "-c", "0")
		}
		if err := b.timeSync(ctx, c, setup, node); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// timeSync takes the floor right before the sync, so that both meet the same noise.
func (b *bench) timeSync(ctx context.Context, c contender, setup syncSetup, node *chainNode) error {
	var timeFloor floorFunc = restFloor
	if setup.overRPC {
		timeFloor = rpcFloor
	}
	floor, err := timeFloor(ctx, &node.RPC, node.chain.Height)
	if err != nil {
		return err
	}
	s, err := b.launch(ctx, c, node.benchNode)
	if err != nil {
		return err
	}
	peakMemory := s.peakMemory()
	s.Stop()
	index := diskUse(s.dir)
	name := setup.String()
	b.results.add(s.name, name, "s", s.startTime.Seconds())
	b.results.add(s.name, name, "times the floor", s.startTime.Seconds()/floor.Seconds())
	b.results.add(s.name, name+": peak memory", "MiB", mib(peakMemory))
	b.results.add(s.name, name+": index", "MiB", mib(index))
	b.results.add(s.name, name+": index", "bytes a transaction", float64(index)/float64(node.chain.Txs))
	b.results.add(s.name, name+": peak disk", "times the index", float64(s.peakDisk)/float64(index))
	return nil
}
