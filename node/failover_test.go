package node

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

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func grow(blocks []*wire.MsgBlock, count int, salt uint32) []*wire.MsgBlock {
	for range count {
		blocks = extend(blocks, salt)
	}
	return blocks
}

func anchorAt(blocks []*wire.MsgBlock) func() (Anchor, error) {
	id := func(height int) BlockID {
		return BlockID{chain.Height(height), chain.BlockHash(blocks[height].BlockHash())}
	}
	return func() (Anchor, error) {
		return Anchor{Tip: id(len(blocks) - 1), Base: id(len(blocks) - 1 - MaxFork)}, nil
	}
}

// startFailover has the index stand at the end of blocks.
func startFailover(t *testing.T, blocks []*wire.MsgBlock, nodes ...*rig.RPC) (*Client, *Failover) {
	var options []Options
	for _, n := range nodes {
		options = append(options,
			Options{URL: n.URL(), CookieFiles: []string{n.CookieFile}, Network: chain.Regtest, Timeout: time.Hour})
	}
	c := New(options[0], options[1:]...)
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

func awaitURL(t *testing.T, c *Client, want string) {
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
	ours := grow(matureChain()[:1], 20, 0)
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
	blocks := grow(matureChain()[:1], 10, 0)
	first := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, blocks))
	second := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	c, _ := startFailover(t, blocks, &first.RPC, &second.RPC)

	blocks = extend(blocks, 0)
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
	if !slices.Contains([]Fault{0, Silent}, FaultOf(err)) || ctx.Err() != nil {
		t.Fatalf("a call to the node that hung ended with %v", err)
	}
	awaitURL(t, c, second.URL())
}
