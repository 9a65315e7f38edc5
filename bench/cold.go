package main

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"electrod/bench/internal/slowdisk"
	"electrod/internal/size"
)

// coldSuite loads a wallet from servers that have just started on the slow disk. The node's reads are not slowed.
func (b *bench) coldSuite(ctx context.Context) error {
	return b.withNode(ctx, b.shape.Txs, withTxindex, func(node *chainNode) error {
		sample := newSample(node.chain)
		scripts := slices.Concat(sample.usedScripts(3000), sample.unusedScripts(1000))
		sample.rand.Shuffle(len(scripts), reflect.Swapper(scripts))
		coldPart := func(memory string) part {
			return part{memory, func() error { return b.loadAllCold(ctx, memory, scripts, node) }}
		}
		return b.runParts(coldPart(usualMemory), coldPart(littleMemory))
	})
}

// loadAllCold gives electrod so much memory. The peers keep their settings.
func (b *bench) loadAllCold(ctx context.Context, memory string, scripts []string, node *chainNode) error {
	var electrods []contender
	for _, one := range b.builds {
		electrods = append(electrods, one.onSlowDisk(memory))
	}
	for _, c := range inTurn(b.rounds, slices.Concat(electrods, b.peers)) {
		if err := b.loadCold(ctx, c, "Cold, in "+memory+": ", scripts, node); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func (b *bench) launchCold(ctx context.Context, c contender, node *chainNode) (*slowServer, error) {
	dir, err := b.copyOfIndex(ctx, c, node)
	if err != nil {
		return nil, err
	}
	disk, err := b.mount(ctx, dir, slowdisk.Options{})
	if err != nil {
		return nil, err
	}
	s, err := launchIn(ctx, c.under(disk.Wrapper()...), dir, node.benchNode)
	nextToNothing := func() size.Bytes { return 0 } // until the wallet wants transactions
	return &slowServer{server: s, disk: disk, fromNode: nextToNothing}, err
}

// loadCold adds rows whose names start with prefix.
func (b *bench) loadCold(ctx context.Context, c contender, prefix string, scripts []string, node *chainNode) error {
	s, err := b.launchCold(ctx, c, node)
	if err != nil {
		return err
	}
	defer s.Kill()
	starting, err := s.startCost(ctx)
	if err != nil {
		return err
	}
	w, err := s.newWallet(scripts)
	if err != nil {
		return err
	}
	defer w.client.Close()
	subscribing, err := s.measure(ctx, w.subscribe)
	if err != nil {
		return err
	}
	histories, err := s.measure(ctx, w.getHistories)
	if err != nil {
		return err
	}
	if err := b.checkShim(s); err != nil {
		return err
	}
	rest, err := s.measure(ctx, func() error { return inOrder(w.getTxs, w.getHeaders) })
	if err != nil {
		return err
	}
	both := subscribing.plus(histories)
	b.addReads(s.name, prefix+"starting", starting)
	b.addReads(s.name, prefix+"`subscribe`", subscribing)
	b.addReads(s.name, prefix+"`get_history`", histories)
	b.addReads(s.name, prefix+"those two steps", both)
	b.addReads(s.name, prefix+"the whole load", both.plus(rest))
	return nil
}
