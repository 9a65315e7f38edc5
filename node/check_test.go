package node

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func restart(t *testing.T, bitcoind *rig.Node, args ...string) {
	t.Helper()
	bitcoind.Stop()
	check(t, bitcoind.Start(rigtest.Context(t), args...))
}

func TestANodeIsAskedAgainWhenItComesBack(t *testing.T) {
	t.Parallel()
	blocks := matureChain()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-fastprune"}}, blocks)
	c := clientOf(t, &bitcoind.RPC)
	var returns atomic.Int32
	c.OnReturn(func() { returns.Add(1) })
	wantFeatures := func(want Features) {
		t.Helper()
		got, err := c.Features(t.Context())
		check(t, err)
		want.BlockPart = want.REST && got.BlockPart // which only Core has
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	wantFeatures(Features{})

	restart(t, bitcoind, "-rest", "-prune=1", "-blocksonly")
	_, err := c.BestHash(t.Context()) // meets the new cookie, and no gap
	check(t, err)
	wantFeatures(Features{REST: true, SpentOutputs: true, PruneMode: true, BlocksOnly: true})
	if returns.Load() != 1 {
		t.Errorf("%d returns were announced", returns.Load())
	}

	check(t, bitcoind.Call(t.Context(), nil, "generatetodescriptor", 600, "raw(51)"))
	check(t, bitcoind.Call(t.Context(), nil, "pruneblockchain", 400))
	_, err = c.RawBlock(t.Context(), chain.BlockHash(blocks[6].BlockHash()), nil)
	wantFault(t, err, Pruned, "has pruned block "+blocks[6].BlockHash().String())
}

func TestANodeThatComesBackOnAnotherChainIsNotUsed(t *testing.T) {
	t.Parallel()
	genesis := matureChain()[:1]
	ours := extend(genesis, 1)
	proxy := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, ours))
	other := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, extend(extend(genesis, 2), 2)))
	c := clientOf(t, &proxy.RPC)
	c.Expect(new(chain.BlockHash(ours[1].BlockHash())))
	calls := []func(context.Context) error{
		func(ctx context.Context) error { _, err := c.BestHash(ctx); return err },
		func(ctx context.Context) error { _, err := c.Status(ctx); return err },
		func(ctx context.Context) error {
			_, err := Queued(ctx, c, caller.Caller{}, c.Relay().RelayFees)
			return err
		},
	}
	for _, call := range calls {
		proxy.Set(nil)
		check(t, call(t.Context()))
		proxy.Set(func(w http.ResponseWriter, _ *http.Request, _ string, _ http.Handler) {
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		wantFault(t, call(t.Context()), ShuttingDown, "is shutting down")
		proxy.Set(func(w http.ResponseWriter, r *http.Request, _ string, _ http.Handler) { other.Forward(w, r) })
		for range 2 {
			wantFault(t, call(t.Context()), WrongChain, "an index of another regtest chain")
		}
	}
}

func TestAForbiddenMethodIsNamed(t *testing.T) {
	t.Parallel()
	allowed := []string{"getblockcount", "getblockchaininfo", "getrawtransaction", "getmempoolinfo"}
	args := []string{"-txindex", "-rpcwhitelist=__cookie__:" + strings.Join(allowed, ",")}
	c := clientOf(t, &rigtest.Bitcoind(t, rig.NodeOptions{Args: args}, nil).RPC)
	wantFault(t, c.Relay().Broadcast(t.Context(), []byte{1}, 0), Forbidden, "forbids sendrawtransaction")
	_, err := c.Mempool(t.Context())
	wantFault(t, err, Forbidden, "forbids getrawmempool")
	features, err := c.Features(t.Context())
	check(t, err)
	if !features.TxIndex {
		t.Error("without getindexinfo, the txindex went unnoticed")
	}
}
