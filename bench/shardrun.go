package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"electrod/bench/internal/slowdisk"
	"electrod/bench/internal/standin"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/rig"
)

// shardCopy is a shard that may be changed, with a stand-in node on its chain.
type shardCopy struct {
	*writtenShard
	dir  string
	node *standin.Node
	rpc  *benchNode
}

// withCopy runs use on a copy of a shard.
func (sb shardBench) withCopy(from *writtenShard, use func(*shardCopy) error) error {
	dir, err := sb.bench.freshCopy(from.build.name, from.dir)
	if err != nil {
		return err
	}
	node := standin.New(from.Headers)
	for _, raw := range from.WalletTxs {
		tx, err := chain.ParseTx(raw)
		if err != nil {
			return err
		}
		node.AddConfirmed(tx.ID, raw)
	}
	listener := httptest.NewServer(node)
	defer listener.Close()
	rpc := rig.RPC{
		Network:    chain.Regtest,
		Addr:       listener.Listener.Addr().String(),
		CookieFile: filepath.Join(filepath.Dir(dir), "cookie"),
	}
	if err := os.WriteFile(rpc.CookieFile, []byte("bench:any"), 0o600); err != nil {
		return err
	}
	err = use(&shardCopy{writtenShard: from, dir: dir, node: node, rpc: &benchNode{Node: &rig.Node{RPC: rpc}}})
	return errors.Join(err, os.RemoveAll(dir))
}

// sentFromNow counts what the node sends after this call.
func (c *shardCopy) sentFromNow() func() size.Bytes {
	before := c.node.Sent()
	return func() size.Bytes { return c.node.Sent() - before }
}

// Filter policies.
const (
	elasticFilters = "elastic"
	noFilters      = "off"
)

// serveShard starts a build on the slow disk, with the shard's share of what 1 GiB gives the block cache and
// the filters. The caches that hold what was just asked for keep their size, as the wallet keeps its own.
func (sb shardBench) serveShard(ctx context.Context, c *shardCopy, policy string) (*slowServer, error) {
	const usualFilters = size.GiB / 8
	memory := size.GiB
	filters := usualFilters / size.Bytes(sb.bench.shard.divisor)
	if policy != noFilters {
		memory -= usualFilters - filters // or electrod would give the difference to its caches
	}
	disk, err := sb.bench.mount(ctx, c.dir, slowdisk.Options{CacheDivisor: sb.bench.shard.divisor})
	if err != nil {
		return nil, err
	}
	serve := c.build.onSlowDisk(inKiB(memory)).with("--index.fold-share", "1")
	serve = serve.with("--index.filter-policy", policy, "--index.filter-memory", inKiB(filters))
	s := &slowServer{disk: disk, fromNode: c.sentFromNow(), httpAddr: rig.FreeAddr()}
	serve = serve.with("--listen.http", s.httpAddr)
	s.server, err = launchIn(ctx, serve.under(disk.Wrapper()...), c.dir, c.rpc)
	if err != nil {
		return nil, err
	}
	if err := sb.noteCache(s, policy); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// serveShardQuietly also waits until the start's background work is over, and gives what the start took.
func (sb shardBench) serveShardQuietly(ctx context.Context, c *shardCopy, policy string) (*slowServer, cost, error) {
	s, err := sb.serveShard(ctx, c, policy)
	if err != nil {
		return nil, cost{}, err
	}
	starting, err := s.startCost(ctx)
	if err != nil {
		s.Kill()
		return nil, cost{}, err
	}
	return s, starting, nil
}

func inKiB(amount size.Bytes) string { return fmt.Sprintf("%dKiB", int64(amount/size.KiB)) }

func (sb shardBench) noteCache(s *slowServer, policy string) error {
	counters, err := s.disk.Counters()
	if err != nil {
		return err
	}
	if counters.BlockCache == 0 {
		return errors.New("the slow disk could not scale the block cache; teach its shim how this build makes one")
	}
	sb.bench.results.note("With filters %s, %s had a block cache of %.1f MiB.", policy, s.name, mib(counters.BlockCache))
	return nil
}

// indexRun is what one `electrod index` took.
type indexRun struct {
	cost
	spareDisk  size.Bytes // at the peak, beyond what the index began with
	peakMemory size.Bytes
	log        string
}

// runIndex runs `electrod index` to its end. Work that goes shard by shard has the whole 1 GiB on mainnet too.
func (sb shardBench) runIndex(ctx context.Context, c *shardCopy, o slowdisk.Options, args ...string) (indexRun, error) {
	var run indexRun
	disk, err := sb.bench.mount(ctx, c.dir, o)
	if err != nil {
		return run, err
	}
	if err := os.RemoveAll(logFile(c.dir)); err != nil {
		return run, err
	}
	sizeBefore := diskUse(c.dir)
	index := c.build.contender("index", usualMemory).with(args...)
	s := &slowServer{disk: disk, fromNode: c.sentFromNow()}
	s.server, err = start(index.under(disk.Wrapper()...), c.dir, c.rpc)
	if err != nil {
		return run, err
	}
	defer context.AfterFunc(ctx, func() { s.Kill() })()
	var bypass slowdisk.Bypass
	stopWatching := watch(func() {
		run.spareDisk = max(run.spareDisk, diskUse(c.dir)-sizeBefore)
		run.peakMemory = max(run.peakMemory, s.peakMemory())
		latest, err := s.bypass()
		if err == nil { // it fails once the process has ended
			latest.Mapped = latest.Mapped || bypass.Mapped
			latest.IOURing = latest.IOURing || bypass.IOURing
			bypass = latest
		}
	})
	outcome := s.Wait()
	took := time.Since(s.started)
	stopWatching()
	run.log = s.Log()
	if !outcome.Success() {
		return run, fmt.Errorf("electrod index: %s\n%s", outcome, run.log)
	}
	total, err := disk.Counters()
	if err != nil {
		return run, err
	}
	run.cost = cost{took, total.Reads, total.Read, total.Written}
	return run, sb.bench.judgeBypass(s, bypass)
}
