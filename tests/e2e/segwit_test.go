package e2e_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

// rewire makes a mainnet block's transactions spend from one that it returns first, and from each other as before.
// Their scripts, witnesses and outputs stay as they are.
func rewire(t *testing.T, file string, from []chaingen.Coin) (funding *wire.MsgTx, txs []*wire.MsgTx) {
	raw, err := os.ReadFile(file)
	check(t, err)
	var block wire.MsgBlock
	check(t, block.Deserialize(bytes.NewReader(raw)))
	txs = block.Transactions[1:]

	positions := map[chainhash.Hash]int{}
	var outputs []*wire.TxOut
	for i, tx := range txs {
		positions[tx.TxHash()] = i
		for _, in := range tx.TxIn {
			if _, inBlock := positions[in.PreviousOutPoint.Hash]; !inBlock {
				outputs = append(outputs, chaingen.Owner(len(outputs)%50).Pay(1000))
			}
		}
	}
	funding = chaingen.Spend(from, outputs...)
	next := wire.OutPoint{Hash: funding.TxHash()}
	for _, tx := range txs {
		for _, in := range tx.TxIn {
			if parent, inBlock := positions[in.PreviousOutPoint.Hash]; inBlock {
				in.PreviousOutPoint.Hash = txs[parent].TxHash()
				continue
			}
			in.PreviousOutPoint = next
			next.Index++
		}
	}
	return funding, txs
}

// No test can have the coins that these blocks spend, so their outpoints are rewired, and the node checks no script.
func TestMainnetsSegwitBlocksGoThroughTheFirstSyncTheTipAndEsplora(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	files, err := filepath.Glob(rigtest.ModuleFile(t, "github.com/btcsuite/btcd/wire/v2", "testdata/block-*.blk"))
	if err != nil || len(files) != 2 {
		t.Fatalf("got %v and %v", files, err)
	}
	blocks := smallChain()
	before := len(blocks)
	for i, file := range files {
		funding, txs := rewire(t, file, coinbaseCoin(t, blocks, 20+i))
		blocks = extend(extend(blocks, 0, funding), 0, txs...)
	}
	m := rigtest.Model(t, blocks)

	atTheTip := rigtest.Simnode(t, chain.Regtest, blocks[:before])
	s := serve(t, &atTheTip.RPC)
	rigtest.Submit(t, &atTheTip.RPC, blocks[before:]...)
	s.reach(m)
	s.stop()
	s = serve(t, &rigtest.Simnode(t, chain.Regtest, blocks).RPC, "--index.undo-blocks=0")
	s.reach(m)

	const pageSize, stride = 25, 10
	for _, block := range []*wire.MsgBlock{blocks[before+1], blocks[before+3]} {
		for first := 0; first < len(block.Transactions); first += stride * pageSize {
			_, body := s.get(fmt.Sprintf("/api/block/%s/txs/%d", block.BlockHash(), first))
			page := gjson.Parse(body)
			for i, tx := range block.Transactions[first:min(first+pageSize, len(block.Transactions))] {
				expectDescribed(t, page.Get(fmt.Sprint(i)), tx)
			}
		}
	}
}

func expectDescribed(t *testing.T, got gjson.Result, tx *wire.MsgTx) {
	t.Helper()
	want := map[string]any{
		"txid": tx.TxID(), "size": tx.SerializeSize(), "weight": 3*tx.SerializeSizeStripped() + tx.SerializeSize(),
		"locktime": tx.LockTime, "vin.#": len(tx.TxIn), "vout.#": len(tx.TxOut),
	}
	for i, in := range tx.TxIn {
		want[fmt.Sprintf("vin.%d.scriptsig", i)] = hex.EncodeToString(in.SignatureScript)
		for j, item := range in.Witness {
			want[fmt.Sprintf("vin.%d.witness.%d", i, j)] = hex.EncodeToString(item)
		}
	}
	for i, out := range tx.TxOut {
		want[fmt.Sprintf("vout.%d.scriptpubkey", i)] = hex.EncodeToString(out.PkScript)
		want[fmt.Sprintf("vout.%d.value", i)] = out.Value
	}
	for path, value := range want {
		if got.Get(path).String() != fmt.Sprint(value) {
			t.Fatalf("%s of %s is %s, want %v", path, tx.TxID(), got.Get(path), value)
		}
	}
}
