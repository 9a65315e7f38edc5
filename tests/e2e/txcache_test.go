package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/fetch/txcache"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// loadTxs asks for the first transaction alone, and for the rest in a batch.
func loadTxs(c *rig.Client, txs []*wire.MsgTx) error {
	const method = "blockchain.transaction.get"
	got := make([]string, len(txs))
	var batch []rig.Request
	for i := 1; i < len(txs); i++ {
		batch = append(batch, rig.Request{Method: method, Params: []any{txs[i].TxHash().String()}, Result: &got[i]})
	}
	if err := errors.Join(c.Call(&got[0], method, txs[0].TxHash().String()), c.Batch(batch)); err != nil {
		return err
	}
	for i, tx := range txs {
		if got[i] != hexOfWire(tx) {
			return fmt.Errorf("for %s, got %s", tx.TxHash(), got[i])
		}
	}
	return nil
}

func TestAWalletsSecondLoadNeedsNoNode(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	s := serve(t, &node.RPC, "--node.blocks-dir=")
	wallet := func() *rig.Client {
		c := s.dial()
		check(t, c.Call(nil, "blockchain.scripthash.subscribe", scriptOf(5000)))
		return c
	}
	own := blocks[110].Transactions
	visitors := blocks[111].Transactions
	check(t, loadTxs(wallet(), own))
	check(t, loadTxs(s.dial(), visitors))
	s.stop()

	cache := txcache.Path(s.DataDir)
	info, err := os.Stat(cache)
	check(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the cache has mode %s", info.Mode())
	}
	snapshot := t.TempDir()
	s.says(true, "snapshot "+snapshot, "the snapshot is done")
	if strings.Contains(fmt.Sprint(fingerprintTree(t, snapshot)), filepath.Base(cache)) {
		t.Error("the cache is in the snapshot")
	}

	s.serve() // with nothing in memory
	node.Stop()
	check(t, loadTxs(wallet(), own))
	if loadTxs(s.dial(), visitors) == nil {
		t.Error("the transactions of a client that subscribed to nothing were kept")
	}
	s.stop()

	check(t, node.Start(rigtest.Context(t)))
	s.Wrapper = []string{"env", "ELECTROD_INDEX_TX_CACHE=off"}
	s.serve()
	check(t, loadTxs(wallet(), own))
	if _, err := os.Stat(cache); !os.IsNotExist(err) {
		t.Errorf("the cache is off, but its file is there (%v)", err)
	}
}
