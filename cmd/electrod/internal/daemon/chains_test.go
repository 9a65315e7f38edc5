package daemon

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/fetch"
	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/sync/bulk"
)

// mineOn makes the block that follows blocks. Rivals at one height need different branches.
func mineOn(blocks []*wire.MsgBlock, branch uint32, txs []*wire.MsgTx) *wire.MsgBlock {
	tip := blocks[len(blocks)-1]
	return chaingen.Mine(&tip.Header, chain.Height(len(blocks)), 1, branch, txs)
}

// everyBlock as undo_blocks leaves nothing to the first sync.
const everyBlock = 1 << 30

func TestGeneratedChainsMatchTheModel(t *testing.T) {
	t.Parallel()
	rigtest.SkipIfShort(t)
	for seed, road := range []struct {
		name       string
		budget     bulk.Budget
		undoBlocks int
		rest       bool
	}{
		{"tiny budget over REST", tiny, 0, true},
		{"tiny budget over RPC, ending block by block", tiny, 20, false},
		{"roomy budget", roomy, 5, true},
		{"block by block", roomy, everyBlock, true},
	} {
		t.Run(road.name, func(t *testing.T) {
			blocks := rigtest.Chain(chaingen.Shape{Seed: uint64(seed), Txs: 4000, TxsPerBlock: 30 + 90*seed, EmptyTail: 2})
			bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{REST: road.rest}, blocks)
			st := start(t, setup{node: &bitcoind.RPC, budget: road.budget, undoBlocks: road.undoBlocks})
			st.expect(rigtest.Model(t, blocks))
			expectTransactions(t, st.dial(), blocks)
			rest := st.nodes.Fetcher.LastSource() == fetch.REST
			if rest != road.rest {
				t.Errorf("uses REST: %v, want %v", rest, road.rest)
			}
			if _, err := os.Stat(filepath.Join(st.dir, "runs")); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the runs are still there: %v", err)
			}
		})
	}
}

// expectTransactions checks the bytes and the merkle proof of every transaction.
func expectTransactions(t *testing.T, c *rig.Client, blocks []*wire.MsgBlock) {
	t.Helper()
	type proof struct {
		Height int `json:"block_height"`
		Pos    int
		Merkle []string
	}
	for height, block := range blocks {
		raws := make([]string, len(block.Transactions))
		proofs := make([]proof, len(block.Transactions))
		var requests []rig.Request
		for i, tx := range block.Transactions {
			txid := tx.TxHash().String()
			requests = append(requests,
				rig.Request{Method: "blockchain.transaction.get", Params: []any{txid}, Result: &raws[i]},
				rig.Request{Method: "blockchain.transaction.get_merkle", Params: []any{txid, height}, Result: &proofs[i]})
		}
		check(t, c.Batch(requests))
		for i, tx := range block.Transactions {
			if raws[i] != hex.EncodeToString(chaingen.Bytes(tx)) {
				t.Fatalf("block %d, transaction %d: wrong bytes", height, i)
			}
			p := proofs[i]
			root := rigtest.Climb(t, tx.TxHash(), p.Pos, p.Merkle)
			if p.Height != height || p.Pos != i || root != block.Header.MerkleRoot {
				t.Fatalf("block %d, transaction %d: bad proof %+v", height, i, p)
			}
		}
	}
}

func TestEarlyMainnetMatchesTheModel(t *testing.T) {
	rigtest.SkipIfShort(t)
	t.Parallel()
	blocks, file := rigtest.EarlyMainnet(t)
	if len(blocks) != 14132 {
		t.Fatalf("read %d blocks", len(blocks))
	}
	options := rig.NodeOptions{Network: chain.Mainnet, REST: true, Args: []string{"-loadblock=" + file}}
	node := rigtest.Bitcoind(t, options, nil)
	for height := chain.Height(131); height <= 14131; height += 1000 { // each step has a timeout of its own
		check(t, node.AwaitHeight(rigtest.Context(t), height))
	}
	budget := tiny
	budget.Checkpoint *= 20
	st := start(t, setup{node: rigtest.HidingForks(t, node), budget: budget, undoBlocks: 100})
	st.expect(rigtest.Model(t, blocks))
	expectTransactions(t, st.dial(), blocks[:200]) // with the first payment, in block 170
}

// oddChain has what the rules of its day allowed and today's nodes refuse.
func oddChain() []*wire.MsgBlock {
	blocks := []*wire.MsgBlock{chaingen.Genesis()}
	add := func(txs ...*wire.MsgTx) { blocks = append(blocks, chaingen.Seal(&blocks[len(blocks)-1].Header, txs)) }
	coinbase := func(tag byte, outputs ...*wire.TxOut) *wire.MsgTx {
		null := wire.NewOutPoint(&chainhash.Hash{}, wire.MaxPrevOutIndex)
		return &wire.MsgTx{Version: 1, TxIn: []*wire.TxIn{wire.NewTxIn(null, []byte{1, tag}, nil)}, TxOut: outputs}
	}
	spend := func(from *wire.MsgTx, index uint32, outputs ...*wire.TxOut) *wire.MsgTx {
		input := wire.NewTxIn(&wire.OutPoint{Hash: from.TxHash(), Index: index}, nil, nil)
		return &wire.MsgTx{Version: 1, TxIn: []*wire.TxIn{input}, TxOut: outputs}
	}
	const alice, bob, carol chaingen.Owner = 1, 2, 3
	opReturn := wire.NewTxOut(0, []byte{0x6a})

	replaced := coinbase(1, alice.Pay(50), bob.Pay(7))
	spentAfterRepeat := coinbase(2, bob.Pay(50))
	spentBeforeRepeat := coinbase(3, carol.Pay(50))
	odd := coinbase(4,
		wire.NewTxOut(1, nil),                               // empty
		wire.NewTxOut(0, alice.Script()),                    // worth nothing
		wire.NewTxOut(2, []byte{0x6a, 1, 2}),                // OP_RETURN
		wire.NewTxOut(3, []byte{0, 0x6a}),                   // OP_FALSE OP_RETURN is a coin
		wire.NewTxOut(4, []byte{0x4c}),                      // does not parse, and is a coin
		wire.NewTxOut(5, bytes.Repeat([]byte{0x51}, 10000)), // the longest coin
		wire.NewTxOut(6, bytes.Repeat([]byte{0x51}, 10001)),
		wire.NewTxOut(8, nil),
		wire.NewTxOut(9, chaingen.Genesis().Transactions[0].TxOut[0].PkScript))
	var many []*wire.TxOut
	for i := range 700 {
		many = append(many, carol.Pay(chain.Amount(i)))
	}
	parent := spend(odd, 0, alice.Pay(1), alice.Pay(0))
	child := spend(parent, 0, alice.Pay(1))
	fanOut := spend(child, 0, many...)

	add(replaced)
	add(spentAfterRepeat)
	add(odd)
	add(replaced)
	add(spentAfterRepeat, parent, child, fanOut, spend(fanOut, 300, opReturn))
	add(coinbase(5, alice.Pay(50)), spend(spentAfterRepeat, 0, carol.Pay(50)), spend(replaced, 1, bob.Pay(7)))
	add(spentBeforeRepeat)
	add(coinbase(6, opReturn), spend(spentBeforeRepeat, 0, bob.Pay(50)), spend(odd, 4, wire.NewTxOut(4, nil)))
	add(spentBeforeRepeat)
	return blocks
}

// Every split between the first sync and block-by-block must give the model's
// answers, and so the same as every other split.
func TestOdditiesInBulkAndBlockByBlock(t *testing.T) {
	t.Parallel()
	rigtest.SkipIfShort(t)
	blocks := oddChain()
	m := rigtest.Model(t, blocks)
	node := rigtest.Simnode(t, chain.Regtest, blocks)
	for undoBlocks := range blocks {
		t.Run(fmt.Sprint(undoBlocks, " blocks for the follower"), func(t *testing.T) {
			budget := tiny
			if undoBlocks%2 == 1 {
				budget = roomy
			}
			st := start(t, setup{node: &node.RPC, budget: budget, undoBlocks: undoBlocks})
			st.expect(m)
			expectTransactions(t, st.dial(), blocks)
		})
	}
	t.Run("one block to a batch", func(t *testing.T) {
		node := rigtest.Simnode(t, chain.Regtest, blocks[:1])
		st := start(t, setup{node: &node.RPC})
		for height := 1; height < len(blocks); height++ {
			rigtest.Submit(t, &node.RPC, blocks[height])
			st.reach(rigtest.Model(t, blocks[:height+1]))
		}
	})
}

func TestFirstSyncResumesAtEveryCommit(t *testing.T) {
	t.Parallel()
	blocks := rigtest.Chain(chaingen.Shape{Seed: 7, Txs: 3000, TxsPerBlock: 50})
	s := setup{dir: t.TempDir(), node: &rigtest.Simnode(t, chain.Regtest, blocks).RPC, budget: tiny, undoBlocks: 3}
	var heights []chain.Height
	s.budget.Checkpoint = time.Nanosecond // so that even the fastest machine stops once while collecting
	for {
		d, err := openDaemon(t.Context(), s)
		check(t, err)
		err = syncToNextCommit(t.Context(), d)
		heights = append(heights, d.store.Tip().Height)
		d.close()
		if !errors.Is(err, context.Canceled) {
			check(t, err)
			break
		}
		s.budget = tiny
	}
	distinct := len(slices.Compact(slices.Clone(heights)))
	if !slices.IsSorted(heights) || distinct < 2 || len(heights) < distinct+16 {
		t.Fatalf("want stops in each stage, with no work lost; the heights were %v", heights)
	}
	start(t, s).expect(rigtest.Model(t, blocks))
}
