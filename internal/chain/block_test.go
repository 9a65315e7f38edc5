package chain_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

func mainnetBlock(t testing.TB, hash string) []byte {
	raw, err := os.ReadFile(rigtest.ModuleFile(t, "github.com/btcsuite/btcd/wire/v2", "testdata/block-"+hash+".blk"))
	rigtest.Check(t, err)
	return raw
}

const (
	block574200 = "0000000000000000001602407ac49862a7bca9d00f7f402db20b7be2f5de59d2"
	block540107 = "00000000000000000021868c2cefc52a480d173c849412fe81c4e5ab806f94ab"
)

func expectSameTx(t *testing.T, got *chain.Tx, want *wire.MsgTx, coinbase bool) {
	t.Helper()
	var inputs []chain.OutPoint
	for _, in := range want.TxIn {
		if !coinbase {
			spent := in.PreviousOutPoint
			inputs = append(inputs, chain.OutPoint{TxID: chain.TxID(spent.Hash), Index: chain.OutIndex(spent.Index)})
		}
	}
	sameOutput := func(a chain.Output, b *wire.TxOut) bool {
		return int64(a.Value) == b.Value && bytes.Equal(a.Script, b.PkScript)
	}
	if got.ID.String() != want.TxHash().String() || got.WitnessID().String() != want.WitnessHash().String() ||
		!bytes.Equal(got.Raw, chaingen.Bytes(want)) ||
		int64(got.Weight()) != blockchain.GetTransactionWeight(btcutil.NewTx(want)) ||
		!slices.Equal(got.Inputs, inputs) || !slices.EqualFunc(got.Outputs, want.TxOut, sameOutput) {
		t.Fatalf("transaction %s differs from btcd's reading", want.TxHash())
	}
}

func expectSameBlock(t *testing.T, got *chain.Block, raw []byte) {
	t.Helper()
	var want wire.MsgBlock
	rigtest.Check(t, want.Deserialize(bytes.NewReader(raw)))
	if got.Hash.String() != want.BlockHash().String() || len(got.Txs) != len(want.Transactions) ||
		got.Header.UnixTime() != want.Header.Timestamp.Unix() {
		t.Fatalf("block %s differs from btcd's reading", want.BlockHash())
	}
	for i, tx := range want.Transactions {
		expectSameTx(t, &got.Txs[i], tx, i == 0)
	}
	if !bytes.HasPrefix(raw[chain.FirstTxOffset(len(got.Txs)):], got.Txs[0].Raw) {
		t.Error("the coinbase is not at FirstTxOffset")
	}
}

func TestMainnetBlocksParseAsInBtcd(t *testing.T) {
	var block chain.Block
	for _, hash := range []string{block574200, block540107, block574200} {
		raw := mainnetBlock(t, hash)
		rigtest.Check(t, block.Parse(raw))
		expectSameBlock(t, &block, raw)
		if allocs := testing.AllocsPerRun(2, func() { _ = block.Parse(raw) }); allocs > 0 {
			t.Errorf("a warm parse made %v allocations", allocs)
		}
	}
}

func smallBlock(txs int) *wire.MsgBlock {
	return rigtest.Chain(chaingen.Shape{Txs: txs, TxsPerBlock: txs})[chaingen.Maturity+1]
}

func TestDamagedBlocksAreRefused(t *testing.T) {
	block := smallBlock(2)
	raw := chaingen.Bytes(block)
	repeated := *block // three transactions and four have the same merkle root if the last is doubled
	repeated.Transactions = append(slices.Clone(block.Transactions), block.Transactions[2])
	bad := [][]byte{
		append(slices.Clone(raw), 0),
		chaingen.Bytes(&repeated),
		slices.Concat(raw[:80], []byte{0}),
		slices.Concat(raw[:80], []byte{0xfd, 3, 0}, raw[81:]),
		slices.Concat(raw[:80], bytes.Repeat([]byte{0xff}, 9)),
		slices.Concat(raw[:len(raw)-1], []byte{1}), // another lock time
	}
	for length := range raw {
		bad = append(bad, raw[:length])
	}
	for i, data := range bad {
		if err := new(chain.Block).Parse(data); !errors.Is(err, chain.ErrMalformed) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

// Whatever the parser accepts, btcd must read the same way.
func FuzzParse(f *testing.F) {
	for _, block := range []*wire.MsgBlock{chaingen.Genesis(), smallBlock(1), smallBlock(3)} {
		f.Add(chaingen.Bytes(block))
		f.Add(chaingen.Bytes(block.Transactions[len(block.Transactions)-1]))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var block chain.Block
		if block.Parse(raw) == nil {
			expectSameBlock(t, &block, raw)
		}
		if tx, err := chain.ParseTx(raw); err == nil {
			var want wire.MsgTx
			rigtest.Check(t, want.Deserialize(bytes.NewReader(raw)))
			expectSameTx(t, tx, &want, false)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	raw := mainnetBlock(b, block574200)
	b.Run("in place", func(b *testing.B) {
		var block chain.Block
		for b.Loop() {
			rigtest.Check(b, block.Parse(raw))
		}
	})
	b.Run("btcd", func(b *testing.B) {
		for b.Loop() {
			block, err := btcutil.NewBlockFromBytes(raw)
			rigtest.Check(b, err)
			blockchain.CalcMerkleRoot(block.Transactions(), false)
		}
	})
}
