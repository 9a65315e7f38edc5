package main

import (
	"context"
	"errors"
	"slices"

	"electrod/internal/testkit/rig"
)

// benchNode is a bitcoind that every contender can use.
type benchNode struct {
	*rig.Node
	p2pAddr string
}

// startNode adds to o what the peers need: a P2P port on loopback for electrs, and ZMQ topics for Fulcrum.
func startNode(ctx context.Context, bitcoind string, o rig.NodeOptions) (*benchNode, error) {
	p2pAddr := rig.FreeAddr()
	topics := "tcp://" + rig.FreeAddr()
	p2p := []string{"-listen=1", "-bind=" + p2pAddr, "-listenonion=0", "-discover=0", "-whitelist=download@127.0.0.1"}
	zmq := []string{"-zmqpubhashblock=" + topics, "-zmqpubhashtx=" + topics}
	state := []string{"-maxtipage=2000000000", "-persistmempool=0"}
	noDebugChecks := []string{"-checkblockindex=0", "-checkmempool=0", "-checkblocks=1"} // regtest turns them on
	o.ZMQ = true
	o.Args = slices.Concat(o.Args, p2p, zmq, state, noDebugChecks)
	node, err := rig.StartBitcoind(ctx, bitcoind, o)
	if err != nil {
		return nil, err
	}
	return &benchNode{node, p2pAddr}, nil
}

// awaitIndexes waits for the txindex, if the node has one.
func (n *benchNode) awaitIndexes(ctx context.Context) error {
	return n.Await(ctx, func() error {
		var indexes map[string]struct{ Synced bool }
		err := n.Call(ctx, &indexes, "getindexinfo")
		for _, index := range indexes {
			if !index.Synced {
				return errors.New("the node is building an index")
			}
		}
		return err
	})
}
