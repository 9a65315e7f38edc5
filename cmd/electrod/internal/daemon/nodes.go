package daemon

import (
	"context"
	"errors"
	"fmt"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/status"
	"electrod/node"
)

const aboutFallback subject = "fallback"

// nodeOptions has the first node, and then the fallbacks.
func nodeOptions(c *config.Config) []node.Options {
	options := func(n config.NodeAccess) node.Options {
		return node.Options{
			URL: n.URL, Network: c.Network, Timeout: c.Node.Timeout, User: n.User, Password: n.Password, ZMQ: n.ZMQ,
		}
	}
	first := options(c.Node.NodeAccess)
	first.CookieFiles = c.CookieFiles()
	nodes := []node.Options{first}
	for _, n := range c.Fallbacks {
		fallback := options(n)
		fallback.CookieFiles = []string{n.CookieFile}
		fallback.Fallback = true
		nodes = append(nodes, fallback)
	}
	return nodes
}

func (d *Daemon) closeNodes() {
	d.fetcher.Close()
	d.node.Close()
	if d.through != nil {
		d.through.Close()
	}
	if d.peers != nil {
		d.peers.Close()
	}
}

// anchor says where the index stands, open or not.
func (d *Daemon) anchor() (node.Anchor, error) {
	v := d.feed.Acquire()
	defer v.Release()
	if v == nil {
		tip := d.inspected.Load()
		if tip == nil {
			return node.Anchor{}, errors.New("the index has not been looked at yet")
		}
		only := node.BlockID{Height: tip.Height, Hash: tip.Hash}
		return node.Anchor{Tip: only, Base: only}, nil
	}
	tip := v.Chain.Tip()
	base := max(0, tip.Height-node.MaxFork)
	hash, err := v.Chain.BlockHash(base)
	return node.Anchor{
		Tip:  node.BlockID{Height: tip.Height, Hash: tip.Hash},
		Base: node.BlockID{Height: base, Hash: hash},
	}, err
}

// nodesStatus is empty if there is no fallback.
func (d *Daemon) nodesStatus() (nodes []status.NodeChoice) {
	for _, state := range d.failover.States() {
		choice := status.NodeChoice{URL: state.URL, InUse: state.InUse, Height: state.Height}
		if state.Problem != nil {
			choice.Problem = state.Problem.Error()
		}
		nodes = append(nodes, choice)
	}
	return nodes
}

// spareWarnings tell of the nodes that could not take over.
func (d *Daemon) spareWarnings() (warnings []string) {
	for _, state := range d.failover.States() {
		if state.Problem != nil && !state.InUse {
			warnings = append(warnings, fmt.Sprintf("one of the nodes cannot be used: %v", state.Problem))
		}
	}
	return warnings
}

// examineFallbacks gives only warnings, since electrod works without them.
func (d *Daemon) examineFallbacks(ctx context.Context, firstBlock *chain.BlockHash) (findings []status.Finding) {
	for _, fallback := range d.node.Nodes()[1:] {
		at, err := examineFallback(ctx, fallback, firstBlock)
		switch {
		case err != nil:
			findings = append(findings, aboutFallback.warn("%v", err))
		case at.Syncing:
			findings = append(findings, aboutFallback.warn("%s is still syncing, at height %d", fallback.URL(), at.Height))
		default:
			findings = append(findings, aboutFallback.fine("%s answers, at height %d", fallback.URL(), at.Height))
		}
	}
	return findings
}

func examineFallback(ctx context.Context, fallback *node.Client, firstBlock *chain.BlockHash) (node.Status, error) {
	if err := fallback.Check(ctx, firstBlock); err != nil {
		return node.Status{}, err
	}
	if err := checkAllowed(ctx, fallback, node.NeededMethods); err != nil {
		return node.Status{}, err
	}
	return fallback.Status(ctx)
}
