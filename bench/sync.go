package main

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"time"

	"electrod/internal/testkit/rig"
)

// blockSource is where a first sync gets its blocks.
type blockSource string

const (
	fromFiles blockSource = "from block files" // over REST, for a build that cannot read them
	overREST  blockSource = "over REST"
	overRPC   blockSource = "over RPC"
)

// syncSetup is one way to run a first sync.
type syncSetup struct {
	txs     int
	memory  string
	source  blockSource
	oneCore bool // which the node shares, as it shares all otherwise
}

func (s syncSetup) String() string {
	text := fmt.Sprintf("First sync of %g million in %s %s", float64(s.txs)/1e6, s.memory, s.source)
	if s.oneCore {
		text += " on one core"
	}
	return text
}

func (b *bench) syncSuite(ctx context.Context) error {
	txs := b.shape.Txs
	usual := []syncSetup{
		{txs: txs, memory: usualMemory, source: fromFiles},
		{txs: txs, memory: usualMemory, source: overREST},
	}
	return b.runParts(
		b.syncPart(ctx, "files", usual[0]),
		b.syncPart(ctx, "rest-1GiB", usual[1]),
		b.syncPart(ctx, "rest-256MiB", syncSetup{txs: txs, memory: littleMemory, source: overREST}),
		b.syncPart(ctx, "rpc", syncSetup{txs: txs, memory: usualMemory, source: overRPC}),
		part{"peers", func() error { return b.timePeersSyncs(ctx, usual) }},
	)
}

// growthFactor is how many times larger one of the growth suite's chains is than the other.
const growthFactor = 10

const microsecondsPerTx = "µs a transaction"

func (b *bench) growthSuite(ctx context.Context) error {
	small := syncSetup{txs: b.large / growthFactor, memory: littleMemory, source: fromFiles}
	large := small
	large.txs = b.large
	oneCore := small
	oneCore.oneCore = true
	err := b.runParts(
		b.syncPart(ctx, "small", small),
		b.syncPart(ctx, "one-core", oneCore),
		b.syncPart(ctx, "large", large),
	)
	for _, one := range b.builds {
		before := b.results.value(one.name, small.String(), microsecondsPerTx)
		after := b.results.value(one.name, large.String(), microsecondsPerTx)
		if !math.IsNaN(after / before) {
			b.results.add(one.name, "Time for each transaction, the larger chain over the smaller", "times", after/before)
		}
	}
	return err
}

func (b *bench) syncPart(ctx context.Context, name string, setup syncSetup) part {
	return part{name, func() error {
		return b.withNode(ctx, setup.txs, rig.NodeOptions{REST: setup.source != overRPC}, func(node *chainNode) error {
			return b.timeSyncs(ctx, setup, node)
		})
	}}
}

// timePeersSyncs runs each peer once, in its own way, and adds its figures to the rows of all the setups.
func (b *bench) timePeersSyncs(ctx context.Context, setups []syncSetup) error {
	for _, peer := range b.peers {
		err := b.withNode(ctx, b.shape.Txs, withTxindex, func(node *chainNode) error {
			s, err := b.launch(ctx, peer, node.benchNode)
			if err != nil {
				return err
			}
			s.settle(ctx, time.Hour)
			peakMemory := s.peakMemory()
			s.Stop()
			for _, setup := range setups {
				b.results.add(s.name, setup.String(), "s", s.startTime.Seconds())
				b.results.add(s.name, setup.String()+": peak memory", "MiB", mib(peakMemory))
				b.results.add(s.name, setup.String()+": index", "MiB", mib(diskUse(s.dir)))
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", peer.name, err)
		}
	}
	return nil
}

func (b *bench) timeSyncs(ctx context.Context, setup syncSetup, node *chainNode) error {
	b.results.note("The chain: %s.", node.chain)
	if setup.oneCore {
		pin := exec.CommandContext(ctx, "taskset", "-acp", "0", fmt.Sprint(node.PID()))
		if err := pin.Run(); err != nil {
			return err
		}
	}
	contenders := b.serving(setup.memory, setup.source == fromFiles)
	for _, c := range inTurn(b.rounds, contenders) {
		if setup.source == fromFiles && !c.files {
			b.results.note("%s cannot read block files, so in those rows it asks the node.", c.name)
		}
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
	if setup.source == overRPC {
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
	cpuSeconds := s.cpuSeconds()
	s.Stop()
	if err := checkSource(c, s); err != nil {
		return err
	}
	index := diskUse(s.dir)
	name := setup.String()
	b.results.add(s.name, name, "s", s.startTime.Seconds())
	b.results.add(s.name, name, "times the floor", s.startTime.Seconds()/floor.Seconds())
	b.results.add(s.name, name, "CPU s, without the node's", cpuSeconds)
	b.results.add(s.name, name, microsecondsPerTx, s.startTime.Seconds()*1e6/float64(node.chain.Txs))
	b.results.add(s.name, name+": peak memory", "MiB", mib(peakMemory))
	b.results.add(s.name, name+": index", "MiB", mib(index))
	b.results.add(s.name, name+": index", "bytes a transaction", float64(index)/float64(node.chain.Txs))
	b.results.add(s.name, name+": peak disk", "times the index", float64(s.peakDisk)/float64(index))
	return nil
}
