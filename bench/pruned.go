package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"electrod/internal/size"
	"electrod/internal/testkit/mockpeer"
	"electrod/internal/testkit/rig"
)

// prunedBench measures a first sync beside a pruned node.
type prunedBench struct{ bench *bench }

func (b *bench) pruning() prunedBench { return prunedBench{b} }

// prunedSuite runs first syncs beside a node that has pruned all that it can.
func (pb prunedBench) prunedSuite(ctx context.Context) error {
	return pb.bench.withNode(ctx, pb.bench.shape.Txs, rig.NodeOptions{REST: true}, func(full *chainNode) error {
		pruned, err := pb.copyOfNode(ctx, "pruned", full.chain, "-prune=1")
		if err != nil {
			return err
		}
		defer pruned.Kill()
		var last int
		if err := pruned.Call(ctx, &last, "pruneblockchain", full.chain.Height); err != nil {
			return err
		}
		pb.bench.results.note("The node has pruned blocks 0 to %d of %d.", last, full.chain.Height)
		return pb.bench.runParts(
			part{"near", func() error { return pb.syncFromNearPeers(ctx, full, pruned) }},
			part{"far", func() error { return pb.syncFromFarPeers(ctx, full, pruned) }},
		)
	})
}

// copyOfNode starts another node on a chain, from the files of one that is idle.
func (pb prunedBench) copyOfNode(ctx context.Context, name string, c *benchChain, args ...string) (*benchNode, error) {
	dir, err := pb.bench.freshDir(name)
	if err != nil {
		return nil, err
	}
	for _, folder := range []string{"regtest/blocks", "regtest/chainstate"} {
		from := os.DirFS(filepath.Join(c.dir, "node", folder))
		if err := os.CopyFS(filepath.Join(dir, folder), from); err != nil {
			return nil, err
		}
	}
	node, err := startNode(ctx, pb.bench.bitcoind, rig.NodeOptions{Dir: dir, REST: true, Args: args})
	if err != nil {
		return nil, err
	}
	return node, node.AwaitHeight(ctx, c.Height)
}

func (pb prunedBench) fetchingFrom(peers ...string) contender {
	return pb.bench.electrods(usualMemory)[0].with("--pruning.fetch", "peers", "--pruning.peers", strings.Join(peers, ","))
}

func (pb prunedBench) firstSyncTime(ctx context.Context, c contender, node *benchNode) (time.Duration, error) {
	s, err := pb.bench.launch(ctx, c, node)
	if err != nil {
		return 0, err
	}
	s.Kill()
	return s.startTime, nil
}

func (pb prunedBench) syncFromNearPeers(ctx context.Context, full *chainNode, pruned *benchNode) error {
	second, err := pb.copyOfNode(ctx, "second", full.chain)
	if err != nil {
		return err
	}
	defer second.Kill()
	name := pb.bench.builds[0].name
	for range pb.bench.rounds {
		rest, err := pb.firstSyncTime(ctx, pb.bench.electrods(usualMemory)[0], full.benchNode)
		if err != nil {
			return err
		}
		peers, err := pb.firstSyncTime(ctx, pb.fetchingFrom(full.p2pAddr, second.p2pAddr), pruned)
		if err != nil {
			return err
		}
		pb.bench.results.add(name, "First sync from two nodes on loopback", "s", peers.Seconds())
		pb.bench.results.add(name, "First sync from two nodes on loopback", "times that over REST",
			peers.Seconds()/rest.Seconds())
	}
	return nil
}

// blockRelay gives mock peers a node's blocks, and counts each block once.
type blockRelay struct {
	node *chainNode

	mu    sync.Mutex
	sizes map[chainhash.Hash]size.Bytes
}

func (r *blockRelay) block(hash chainhash.Hash) ([]byte, error) {
	resp, err := http.Get(fmt.Sprintf("%s/rest/block/%s.bin", r.node.URL(), hash))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sizes[hash] = size.Bytes(len(raw))
	return raw, err
}

func (r *blockRelay) total() (total size.Bytes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, each := range r.sizes {
		total += each
	}
	return total
}

// syncFromFarPeers counts the whole first sync against the peers, though its end needs none.
func (pb prunedBench) syncFromFarPeers(ctx context.Context, full *chainNode, pruned *benchNode) error {
	const count, rate, latency = 12, 2e6, 160 * time.Millisecond
	relay := &blockRelay{node: full, sizes: map[chainhash.Hash]size.Bytes{}}
	var addresses []string
	for range count {
		peer := mockpeer.Start(mockpeer.Options{Block: relay.block, Latency: latency, Rate: rate})
		defer peer.Close()
		addresses = append(addresses, peer.Addr)
	}
	s, err := pb.bench.launch(ctx, pb.fetchingFrom(addresses...), pruned)
	if err != nil {
		return err
	}
	defer s.Kill()
	const row = "First sync from 12 peers that answer after 160 ms at 2 MB/s"
	seconds := s.startTime.Seconds()
	pb.bench.results.add(s.name, row, "s", seconds)
	pb.bench.results.add(s.name, row, "% of their combined rate", 100*float64(relay.total())/seconds/(count*rate))
	pb.bench.results.add(s.name, row, "MiB of memory", mib(s.peakMemory()))
	return nil
}
