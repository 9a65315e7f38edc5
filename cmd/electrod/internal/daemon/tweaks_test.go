package daemon

import (
	"io"
	"strings"
	"testing"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/silent"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

func withTweaks(t *testing.T) setup {
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{}, rigtest.Chain(chaingen.Shape{Txs: 10, TxsPerBlock: 10}))
	turnOn := func(c *config.Config, _ *plan) { c.Index.SilentPayments = true }
	return setup{dir: t.TempDir(), node: &bitcoind.RPC, undoBlocks: 5, adjust: turnOn}
}

func TestIndexReportsItsProgressWithTheTweaks(t *testing.T) {
	t.Parallel()
	d, err := newDaemon(withTweaks(t), io.Discard)
	check(t, err)
	check(t, d.Index(t.Context()))
	if got := d.progress.Report(); got.Phase != progress.Tweaks || got.Height != 101 {
		t.Errorf("got %+v", got)
	}
}

func TestVerifyFindsAWrongTweak(t *testing.T) {
	t.Parallel()
	s := withTweaks(t)
	d, err := openDaemon(t.Context(), s)
	check(t, err)
	follower, err := d.firstSync(t.Context())
	check(t, err)
	check(t, follower.CatchUp(t.Context()))
	index := d.store.Snapshot()
	invented := store.TweakRow{Pos: 1, Row: silent.Row{Tweak: silent.PublicKey{2, 1}, Hints: []silent.Hint{{}}}}
	check(t, d.store.AddTweaks(index, 101, map[chain.Height][]store.TweakRow{101: {invented}}))
	index.Release()
	d.close()

	d, err = newDaemon(s, io.Discard)
	check(t, err)
	err = d.Verify(t.Context(), 200, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "the tweaks of block 101 are wrong") {
		t.Errorf("got %v", err)
	}
}
