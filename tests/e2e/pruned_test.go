package e2e_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/mockpeer"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// keptByAnyNode is how many of its last blocks a node never prunes.
const keptByAnyNode = 288

// emptyBlocksInAFile is for a node with -fastprune.
const emptyBlocksInAFile = 300

// bury adds blocks until those that were there can be pruned, which goes by whole files.
func bury(blocks []*wire.MsgBlock) []*wire.MsgBlock {
	return buryBy(blocks, keptByAnyNode+emptyBlocksInAFile)
}

func buryBy(blocks []*wire.MsgBlock, count int) []*wire.MsgBlock {
	for range count {
		blocks = extend(blocks, 0)
	}
	return blocks
}

func pruneHeight(t *testing.T, node *rig.RPC) int {
	t.Helper()
	var info struct{ PruneHeight int }
	check(t, node.Call(t.Context(), &info, "getblockchaininfo"))
	return info.PruneHeight
}

// prune has a node delete at least the blocks up to a height.
func prune(t *testing.T, node *rig.RPC, height int) {
	t.Helper()
	var tip int
	check(t, node.Call(t.Context(), &tip, "getblockcount"))
	check(t, node.Call(t.Context(), nil, "pruneblockchain", tip))
	if got := pruneHeight(t, node); got <= height {
		t.Fatalf("the node has pruned below %d, and not beyond %d", got, height)
	}
}

func prunable() rig.NodeOptions {
	return rig.NodeOptions{REST: true, ZMQ: true, Args: []string{"-prune=1", "-fastprune", "-checkblockindex=0"}}
}

// startFull runs a node that keeps every block, and that peers can reach at the address that it returns.
func startFull(t *testing.T, blocks []*wire.MsgBlock) (node *rig.Node, p2p string) {
	p2p = rig.FreeAddr()
	args := []string{
		"-listen=1", "-bind=" + p2p, "-listenonion=0", "-discover=0", "-whitelist=noban@127.0.0.1", "-checkblockindex=0",
	}
	return rigtest.Bitcoind(t, rig.NodeOptions{REST: true, ZMQ: true, Args: args}, blocks), p2p
}

func link(t *testing.T, node *rig.Node, p2p string) {
	check(t, node.Call(t.Context(), nil, "addnode", p2p, "onetry"))
}

// startPruned runs a node that has synced blocks from a full one, and has pruned up to a height.
func startPruned(t *testing.T, blocks []*wire.MsgBlock, height int) (pruned, full *rig.Node, p2p string) {
	full, p2p = startFull(t, blocks)
	pruned = rigtest.Bitcoind(t, prunable(), nil)
	link(t, pruned, p2p)
	check(t, pruned.AwaitHeight(rigtest.Context(t), chain.Height(len(blocks)-1)))
	prune(t, &pruned.RPC, height)
	return pruned, full, p2p
}

func getTx(c *rig.Client, tx *wire.MsgTx) error {
	var got string
	err := c.Call(&got, "blockchain.transaction.get", tx.TxID())
	if err == nil && got != hexOfWire(tx) {
		return fmt.Errorf("transaction %s has the wrong bytes", tx.TxID())
	}
	return err
}

// awaitPruning waits until a node has deleted the block at a height.
func (s server) awaitPruning(node *rig.RPC, height int) {
	s.t.Helper()
	s.await(func() error {
		if pruneHeight(s.t, node) <= height {
			return fmt.Errorf("block %d is not pruned", height)
		}
		return nil
	})
}

// awaitSaved waits until a transaction is in the log of the wallets' database.
func (s server) awaitSaved(tx *wire.MsgTx) {
	s.t.Helper()
	s.await(func() error {
		if !holds(s.t, filepath.Join(s.DataDir, "wallets"), chaingen.Bytes(tx)) {
			return fmt.Errorf("transaction %s is not saved", tx.TxID())
		}
		return nil
	})
}

// holds reports whether any file of a directory has the bytes.
func holds(t *testing.T, dir string, wanted []byte) bool {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	return slices.ContainsFunc(paths, func(path string) bool {
		content, _ := os.ReadFile(path) // none, if it is a directory or has just been deleted
		return bytes.Contains(content, wanted)
	})
}

func allTxs(blocks []*wire.MsgBlock) (txs []*wire.MsgTx) {
	for _, block := range blocks {
		txs = append(txs, block.Transactions...)
	}
	return txs
}

// expectPrevout checks what Esplora says that a transaction of one input spends.
func (s server) expectPrevout(tx *wire.MsgTx, coin chaingen.Coin) {
	s.t.Helper()
	_, body := s.get("/api/tx/" + tx.TxID())
	var got struct {
		Vin []struct {
			Prevout struct {
				ScriptPubKey string
				Value        chain.Amount
			}
		}
	}
	err := json.Unmarshal([]byte(body), &got)
	if err != nil || got.Vin[0].Prevout.Value != coin.Value ||
		got.Vin[0].Prevout.ScriptPubKey != hex.EncodeToString(coin.Owner.Script()) {
		s.t.Errorf("want a prevout of %d: %s", coin.Value, body)
	}
}

func TestAnIndexGoesOnWhenItsNodeIsPruned(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true, Args: []string{"-fastprune", "-checkblockindex=0"}}, blocks)
	s := serve(t, &node.RPC, "--index.undo-blocks", "2", "--index.tx-cache", "1MiB")
	restart(t, node, "-prune=1", "-rest")
	s.await(func() error { return lacks("the status", fmt.Sprint(s.status().Node.Pruning), []string{"off"}) })
	s.says(true, "doctor", "ok pruning", "every block so far", "warn transactions", "pruning.fetch")

	const subscribed chaingen.Owner = 5000
	watcher := s.dial()
	check(t, watcher.Call(nil, "blockchain.scripthash.subscribe", scriptOf(subscribed)))
	watched := pay(coinbaseCoin(t, blocks, 20), subscribed, 1000)
	unwatched := pay(coinbaseCoin(t, blocks, 21), 5001, 1000)
	blocks = mine(t, &node.RPC, blocks, watched, unwatched)
	s.awaitSaved(watched)
	paidAt := len(blocks) - 1
	blocks = bury(blocks)
	rigtest.Submit(t, &node.RPC, blocks[paidAt+1:]...)
	s.awaitHeight(len(blocks) - 1)
	s.stop()
	prune(t, &node.RPC, paidAt)
	s.serve()

	c := s.dial()
	check(t, getTx(c, watched))
	check(t, lacks("the wallet's error", fmt.Sprint(getTx(c, unwatched)), []string{"-32603", "pruned", "pruning.fetch"}))
	code, body := s.get("/api/tx/" + unwatched.TxID())
	if code != http.StatusServiceUnavailable || !strings.Contains(body, "pruned") {
		t.Errorf("Esplora answered %d: %s", code, body)
	}
	s.awaitLog("the node has pruned the blocks below")
	s.awaitLog("a wallet could not load a transaction")
	s.awaitHealth()
	s.says(true, "status", fmt.Sprint("pruned below block ", pruneHeight(t, &node.RPC)))

	coin := coinbaseCoin(t, blocks, 22)
	spend := pay(coin, 5002, 1000)
	check(t, c.Call(nil, "blockchain.transaction.broadcast", hexOfWire(spend)))
	s.expectPrevout(spend, coin[0])
	fork := blocks
	blocks = buryBy(mine(t, &node.RPC, blocks, spend), 5)
	rigtest.Submit(t, &node.RPC, blocks[len(fork)+1:]...)
	s.reach(rigtest.Model(t, blocks))
	s.expectPrevout(spend, coin[0])
	s.says(true, "verify", "match the index", "skipped: the node has pruned")

	blocks = buryBy(extend(fork, 1), 6) // deeper than the undo records, over a spend whose parent is pruned
	rigtest.Submit(t, &node.RPC, blocks[len(fork):]...)
	s.reach(rigtest.Model(t, blocks, spend))

	newServer(t, &node.RPC).refuses([]string{"has pruned blocks 1 to", "pruning.fetch"}, "serve")
}

func TestElectrumRestoresSpendsAndReceivesBesideAPrunedNode(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	// The seed's first address, as Electrum's own test suite has it for mainnet.
	first, err := address.DecodeAddress("bc1q3g5tmkmlvxryhh843v4dz026avatc0zzr6h3af", chain.Mainnet.Params)
	check(t, err)
	script, err := txscript.PayToAddrScript(first)
	check(t, err)
	blocks := smallChain()
	coins := coinbaseCoin(t, blocks, 20)
	payment := chaingen.Spend(coins, wire.NewTxOut(150_000_000, script), chaingen.Owner(1).Pay(coins[0].Value-150_001_000))
	paidAt := len(blocks)
	blocks = bury(extend(blocks, 0, payment))
	node, _, p2p := startPruned(t, blocks, paidAt)

	s := serve(t, &node.RPC, "--pruning.fetch", "peers", "--pruning.peers", p2p)
	w := startWallet(t, rig.FindElectrum, s.TLS+":s")
	w.awaitBalance(map[string]string{"confirmed": "1.5"})
	w.awaitVerified(payment.TxID(), int64(len(blocks)-paidAt))
	destination := addressOf(t, &node.RPC, 5000)
	signed := w.text("payto", map[string]any{"destination": destination, "amount": "0.4", "fee": "0.0001"})
	spendID := w.text("broadcast", map[string]any{"tx": signed})
	mempool, err := node.Mempool(t.Context())
	check(t, err)
	blocks = mine(t, &node.RPC, blocks, mempool...)
	w.awaitBalance(map[string]string{"confirmed": "1.0999"})
	w.awaitVerified(spendID, 1)
	s.reach(rigtest.Model(t, blocks))

	coins = coinbaseCoin(t, blocks, 21)
	change := chaingen.Owner(1).Pay(coins[0].Value - 50_001_000)
	payment = chaingen.Spend(coins, wire.NewTxOut(50_000_000, w.script()), change)
	check(t, node.Send(t.Context(), payment))
	w.awaitBalance(map[string]string{"confirmed": "1.0999", "unconfirmed": "0.5"})
	mine(t, &node.RPC, blocks, payment)
	w.awaitBalance(map[string]string{"confirmed": "1.5999"})
	w.awaitVerified(payment.TxID(), 1)
}

func TestAFirstSyncThroughTheNodePrunesAsItGoes(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	old := rigtest.Chain(chaingen.Shape{Seed: 2, Txs: 2000, TxsPerBlock: 4})
	blocks := bury(old)
	node, _, _ := startPruned(t, blocks, len(old))
	serve(t, &node.RPC, "--pruning.fetch", "node").reach(rigtest.Model(t, blocks))
	stored := 0
	for _, block := range old {
		if node.Call(t.Context(), nil, "getblock", block.BlockHash().String(), 0) == nil {
			stored++
		}
	}
	if stored > len(old)/2 {
		t.Errorf("the node is left with %d of the %d blocks that it had pruned", stored, len(old))
	}
}

func TestPrunedBlocksComeFromWhereTheSettingsSay(t *testing.T) {
	t.Parallel()
	old := smallChain()
	blocks := bury(old)
	m := rigtest.Model(t, blocks)
	node, full, p2p := startPruned(t, blocks, len(old))
	loadsAll := func(t *testing.T, args ...string) server {
		s := serve(t, &node.RPC, args...)
		s.reach(m)
		check(t, loadTxs(s.subscribe(scriptOf(1)).Client, allTxs(old[1:])))
		s.says(true, "doctor", "ok pruning", "ok transactions")
		return s
	}
	t.Run("a fallback", func(t *testing.T) {
		loadsAll(t, "--fallback.url", full.URL(), "--fallback.cookie-file", full.CookieFile, "--limits.trusted=")
	})
	t.Run("dishonest peers beside an honest one", func(t *testing.T) {
		peers := append(startDishonestPeers(t, blocks), p2p)
		s := loadsAll(t, "--pruning.fetch", "peers", "--pruning.peers", strings.Join(peers, ","))
		s.stop()
		s.Args = append(s.Args, "--pruning.fetch", "off", "--pruning.peers=")
		s.serve()
		check(t, loadTxs(s.dial(), allTxs(old[1:]))) // which were saved
	})
	t.Run("strangers", func(t *testing.T) {
		s := serve(t, &node.RPC, "--pruning.fetch", "peers", "--pruning.peers", p2p, "--limits.trusted=")
		tx := old[5].Transactions[0]
		check(t, lacks("the error", fmt.Sprint(getTx(s.dial(), tx)), []string{"pruned", "limits.trusted"}))
		s.stop()
		s.Args = append(s.Args, "--pruning.fetch-for", "everyone")
		s.serve()
		check(t, getTx(s.dial(), tx))
		_, body := s.get("/api/block/" + old[6].BlockHash().String())
		check(t, lacks("the block", body, []string{fmt.Sprint(`"size":`, old[6].SerializeSize())}))
	})
	t.Run("through the node", func(t *testing.T) { // last, since the node keeps some
		s := loadsAll(t, "--pruning.fetch", "node", "--limits.trusted=127.0.0.1")
		stranger := s.dialFrom(strangersIP)
		for _, block := range old[1:] {
			expectPruned(t, stranger, block.Transactions[0])
		}
	})
}

// startDishonestPeers gives the addresses of peers that strip witnesses, pad one, send another block, or hang up.
func startDishonestPeers(t *testing.T, blocks []*wire.MsgBlock) (addresses []string) {
	byHash := map[chainhash.Hash]*wire.MsgBlock{}
	for _, block := range blocks {
		byHash[block.BlockHash()] = block
	}
	for _, change := range []func(*wire.MsgBlock) error{
		func(b *wire.MsgBlock) error {
			for _, tx := range b.Transactions {
				for _, in := range tx.TxIn {
					in.Witness = nil
				}
			}
			return nil
		},
		func(b *wire.MsgBlock) error {
			last := b.Transactions[len(b.Transactions)-1].TxIn[0]
			last.Witness = append(last.Witness, []byte{0})
			return nil
		},
		func(b *wire.MsgBlock) error {
			*b = *blocks[0]
			return nil
		},
		func(*wire.MsgBlock) error { return net.ErrClosed },
	} {
		peer := mockpeer.Start(mockpeer.Options{Block: func(hash chainhash.Hash) ([]byte, error) {
			block := byHash[hash].Copy()
			err := change(block)
			return chaingen.Bytes(block), err
		}})
		t.Cleanup(peer.Close)
		addresses = append(addresses, peer.Addr)
	}
	return addresses
}

func TestTheNodesProxyIsUsedForPeers(t *testing.T) {
	t.Parallel()
	blocks := bury(smallChain()[:1])
	node, _, p2p := startPruned(t, blocks, 10)
	const onion = "peer.onion:18444"
	proxy := mockpeer.StartProxy(map[string]string{onion: p2p})
	t.Cleanup(proxy.Close)
	restart(t, node, "-proxy="+proxy.Addr, "-onlynet=onion")
	s := serve(t, &node.RPC, "--pruning.fetch", "peers", "--pruning.peers", "peer.onion")
	s.reach(rigtest.Model(t, blocks))
	if len(proxy.Users()) == 0 {
		t.Error("the proxy was not used")
	}
	s.stop()
	s.Args = append(s.Args, "--pruning.peers", "peer.example")
	s.says(true, "doctor", "warn transactions", "onlynet")

	// The node would dial a peer at a private address itself, and the proxy knows only the onion.
	serve(t, &node.RPC, "--pruning.fetch", "peers", "--pruning.peers", p2p).reach(rigtest.Model(t, blocks))
}
