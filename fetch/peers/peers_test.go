package peers

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/testkit/mockpeer"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// settings is a node that only says how it reaches peers.
type settings struct {
	routes []node.Route
	err    error
}

func (s settings) Routes(context.Context) ([]node.Route, error)  { return s.routes, s.err }
func (settings) PeerAddresses(context.Context) ([]string, error) { return nil, nil }

func (settings) Magic(context.Context) (wire.BitcoinNet, error) { return wire.TestNet, nil }

var direct = settings{routes: routes("", "", "ipv4")}

func startPool(t *testing.T, n Node, addresses ...string) *Pool {
	p := NewPool(Options{Node: n, Addresses: addresses, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(p.Close)
	return p
}

func startPeer(t *testing.T, o mockpeer.Options) *mockpeer.Peer {
	peer := mockpeer.Start(o)
	t.Cleanup(peer.Close)
	return peer
}

// blocks stand in for real ones, of which a Pool reads only the header.
var blocks = func() map[chainhash.Hash][]byte {
	all := map[chainhash.Hash][]byte{}
	for i := range byte(60) {
		raw := bytes.Repeat([]byte{i}, 1000)
		all[chainhash.DoubleHashH(raw[:chain.HeaderSize])] = raw
	}
	return all
}()

func honest(hash chainhash.Hash) ([]byte, error) { return blocks[hash], nil }

func fetchAll(ctx context.Context, p *Pool) error {
	var group errgroup.Group
	group.SetLimit(InFlight)
	for hash, want := range blocks {
		group.Go(func() error {
			return p.Fetch(ctx, chain.BlockID{Hash: chain.BlockHash(hash)}, func(raw []byte) error {
				if !bytes.Equal(raw, want) {
					return errors.New("altered")
				}
				return nil
			})
		})
	}
	return group.Wait()
}

func TestBadPeersCostOnlyTime(t *testing.T) {
	for name, c := range map[string]struct {
		block func(chainhash.Hash) ([]byte, error)
		says  string // when it is the only peer
	}{
		"silent":   {func(chainhash.Hash) ([]byte, error) { return nil, nil }, "slow"},
		"closing":  {func(chainhash.Hash) ([]byte, error) { return nil, errors.New("no") }, "127.0.0.1"},
		"another":  {func(chainhash.Hash) ([]byte, error) { return []byte("other"), nil }, "not asked for"},
		"altering": {func(h chainhash.Hash) ([]byte, error) { return blocks[h][:999], nil }, "bad block: altered"},
		"endless":  {func(chainhash.Hash) ([]byte, error) { return make([]byte, 4_000_001), nil }, "longer than any"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bad := startPeer(t, mockpeer.Options{Block: c.block})
			expectFailure(t, startPool(t, direct, bad.Addr), c.says)
			good := startPeer(t, mockpeer.Options{Block: honest, Latency: 10 * time.Millisecond})
			rigtest.Check(t, fetchAll(rigtest.Context(t), startPool(t, direct, bad.Addr, good.Addr)))
		})
	}
}

func expectFailure(t *testing.T, p *Pool, says string) {
	t.Helper()
	rigtest.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		err := fetchAll(ctx, p)
		if err == nil {
			t.Fatal("the blocks came")
		}
		if !strings.Contains(err.Error(), says) {
			return err
		}
		return nil
	})
	p.Close()
}

func TestAPrunedPeerIsAskedForNothing(t *testing.T) {
	peer := startPeer(t, mockpeer.Options{Block: honest, Pruned: true})
	expectFailure(t, startPool(t, direct, peer.Addr), "does not keep old blocks")
}

func TestNothingGoesRoundTheNodesProxy(t *testing.T) {
	peer := startPeer(t, mockpeer.Options{Block: honest})
	const named, onion = "peer.invalid:18444", "peer.onion:18444"
	proxy := mockpeer.StartProxy(map[string]string{named: peer.Addr, onion: peer.Addr})
	defer proxy.Close()
	proxied := settings{routes: routes(proxy.Addr, proxy.Addr, "ipv4", "onion")}
	for _, address := range []string{named, onion} {
		p := startPool(t, proxied, address)
		rigtest.Check(t, p.CheckRoutes(t.Context()))
		rigtest.Check(t, fetchAll(rigtest.Context(t), p))
		p.Close()
	}
	users := proxy.Users()
	if len(users) != 2 || len(slices.Compact(users)) != 2 || peer.Accepted() != 2 {
		t.Fatalf("want two connections through the proxy, with different users; got %q and %d", users, peer.Accepted())
	}

	proxy.Close()
	if startPool(t, proxied, named).CheckRoutes(t.Context()) == nil {
		t.Error("a proxy that is gone passed the check")
	}
	expectFailure(t, startPool(t, proxied, named), `set pruning.fetch = "node"`)
	expectFailure(t, startPool(t, settings{routes: routes("", proxy.Addr, "onion")}, named), "onlynet")
	expectFailure(t, startPool(t, settings{err: errors.New("forbidden")}, named), "whether it uses a proxy")
	if peer.Accepted() != 2 {
		t.Error("the peer was dialled directly")
	}
}

func TestAPeerOfOnesOwnIsDialledDirectly(t *testing.T) {
	peer := startPeer(t, mockpeer.Options{Block: honest})
	proxy := mockpeer.StartProxy(nil)
	defer proxy.Close()
	p := startPool(t, settings{routes: routes(proxy.Addr, proxy.Addr, "onion")}, peer.Addr)
	rigtest.Check(t, fetchAll(rigtest.Context(t), p))
	if len(proxy.Users()) > 0 {
		t.Error("the proxy was asked for a private address")
	}
}
