package main

import (
	"context"
	"errors"

	"electrod/internal/testkit/rig"
)

// benchNode is a bitcoind that every contender can use.
type benchNode struct {
	*rig.Node
	p2pAddr string
}

// startNode adds to o what the peers need: a P2P port on loopback for electrs, and ZMQ topics for Fulcrum.
func startNode(ctx context.Context, bitcoind string, o rig.NodeOptions) (*benchNode, error) {
	n, topics := &benchNode{p2pAddr: rig.FreeAddr()}, "tcp://"+rig.FreeAddr()
	o.ZMQ = true
	o.Args = append(o.Args, "-listen=1", "-bind="+n.p2pAddr, "-listenonion=0", "-discover=0", "-whitelist=download@127.0.0.1",
		"-zmqpubhashblock="+topics, "-zmqpubhashtx="+topics, "-maxtipage=2000000000", "-persistmempool=0",
		"-checkblockindex=0", "-checkmempool=0", "-checkblocks=1") // regtest turns on debugging checks
	var err error
	if n.Node, err = rig.StartBitcoind(ctx, bitcoind, o); err != nil {
		return nil, err
	}
	return n, nil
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
