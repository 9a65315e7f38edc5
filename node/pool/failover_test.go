package pool

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// grow mines empty blocks. Each salt gives another branch.
func grow(blocks []*wire.MsgBlock, count int, salt uint32) []*wire.MsgBlock {
	for range count {
		parent := &blocks[len(blocks)-1].Header
		blocks = append(slices.Clip(blocks), chaingen.Mine(parent, chain.Height(len(blocks)), 1, salt, nil))
	}
	return blocks
}

func anchorAt(blocks []*wire.MsgBlock) func() (Anchor, error) {
	id := func(height int) chain.BlockID {
		return chain.BlockID{Height: chain.Height(height), Hash: chain.BlockHash(blocks[height].BlockHash())}
	}
	return func() (Anchor, error) {
		return Anchor{Tip: id(len(blocks) - 1), Base: id(len(blocks) - 1 - MaxFork)}, nil
	}
}

// startFailover has the index stand at the end of blocks.
func startFailover(t *testing.T, blocks []*wire.MsgBlock, nodes ...*rig.RPC) (*node.Client, *Failover) {
	var options []node.Options
	for _, n := range nodes {
		options = append(options,
			node.Options{URL: n.URL(), CookieFiles: []string{n.CookieFile}, Network: chain.Regtest, Timeout: time.Hour})
	}
	c := node.New(options[0], options[1:]...)
	c.Expect(new(chain.BlockHash(blocks[1].BlockHash())))
	f := NewFailover(c, anchorAt(blocks), slog.New(slog.DiscardHandler))
	f.times = failoverTimes{probeEvery: 20 * time.Millisecond, away: time.Second, lagging: time.Second / 4}
	var running sync.WaitGroup
	running.Go(func() { f.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		c.Close()
	})
	return c, f
}

func awaitURL(t *testing.T, c *node.Client, want string) {
	t.Helper()
	rigtest.Eventually(t, func() error {
		if c.URL() != want {
			return fmt.Errorf("%s is in use, not %s", c.URL(), want)
		}
		return nil
	})
}

func TestAFallbackOnAShorterOrAnotherChainIsNotUsed(t *testing.T) {
	t.Parallel()
	ours := grow([]*wire.MsgBlock{chaingen.Genesis()}, 20, 0)
	for name, c := range map[string]struct {
		blocks []*wire.MsgBlock
		says   string // "" if it is used
	}{
		"the same chain":      {ours, ""},
		"a longer one":        {grow(ours, 3, 0), ""},
		"a longer branch":     {grow(ours[:19], 3, 1), ""},
		"one block behind":    {ours[:20], "is behind"},
		"an equal branch":     {grow(ours[:19], 2, 1), "no longer than the index's"},
		"a long, deep fork":   {grow(ours[:10], 30, 1), "on another chain"},
		"another first block": {grow(ours[:1], 30, 1), "another regtest chain"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gone := &rig.RPC{Network: chain.Regtest, Addr: rig.FreeAddr()}
			fallback := rigtest.Bitcoind(t, rig.NodeOptions{}, c.blocks)
			client, f := startFailover(t, ours, gone, &fallback.RPC)
			if c.says == "" {
				awaitURL(t, client, fallback.URL())
				return
			}
			rigtest.Eventually(t, func() error {
				states := f.States()
				if !strings.Contains(fmt.Sprint(states[1].Problem), c.says) {
					return fmt.Errorf("%+v", states)
				}
				return nil
			})
			awaitURL(t, client, gone.URL())
		})
	}
}

func TestANodeThatLagsOrHangsIsLeftAndReturnedTo(t *testing.T) {
	t.Parallel()
	blocks := grow([]*wire.MsgBlock{chaingen.Genesis()}, 10, 0)
	first := rig.StartProxy(&rigtest.Bitcoind(t, rig.NodeOptions{}, blocks).RPC)
	t.Cleanup(first.Close)
	second := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	c, _ := startFailover(t, blocks, &first.RPC, &second.RPC)

	blocks = grow(blocks, 1, 0)
	rigtest.Submit(t, &second.RPC, blocks[11])
	awaitURL(t, c, second.URL())
	best, err := c.BestHash(t.Context()) // with that node's own cookie
	if err != nil || best != chain.BlockHash(blocks[11].BlockHash()) {
		t.Fatalf("got %s and %v", best, err)
	}
	rigtest.Submit(t, &first.RPC, blocks[11])
	awaitURL(t, c, first.URL())

	first.Set(func(_ http.ResponseWriter, r *http.Request, _ string, _ http.Handler) { <-r.Context().Done() })
	ctx, cancel := context.WithTimeout(t.Context(), rigtest.Patience)
	defer cancel()
	_, err = c.BestHash(ctx)
	if !slices.Contains([]node.Fault{0, node.Silent}, node.FaultOf(err)) || ctx.Err() != nil {
		t.Fatalf("a call to the node that hung ended with %v", err)
	}
	awaitURL(t, c, second.URL())
}
