package silent

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/secp"
	"electrod/internal/testkit/chaingen"
)

type hexText []byte

func (h *hexText) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type vector struct {
	Given struct {
		Vin []struct {
			TxID                   string
			Vout                   uint32
			ScriptSig, TxInWitness hexText
			Prevout                struct{ ScriptPubKey struct{ Hex hexText } }
		}
		Outputs []hexText
		Keys    struct {
			Spend hexText `json:"spend_priv_key"`
			Scan  hexText `json:"scan_priv_key"`
		} `json:"key_material"`
		Labels []Label
	}
	Expected struct {
		Addresses []string
		Tweak     hexText
		Count     int `json:"n_outputs"`
		Outputs   []struct {
			Key hexText `json:"pub_key"`
		}
	}
}

func (v *vector) row(t *testing.T) *Row {
	tx := wire.NewMsgTx(2)
	spent := map[chain.OutPoint]chain.Output{}
	for _, in := range v.Given.Vin {
		parent, err := chainhash.NewHashFromStr(in.TxID)
		check(t, err)
		var witness wire.TxWitness
		stack := bytes.NewReader(in.TxInWitness)
		items, _ := wire.ReadVarInt(stack, 0) // there may be none
		for range items {
			item, err := wire.ReadVarBytes(stack, 0, 10_000, "an item")
			check(t, err)
			witness = append(witness, item)
		}
		tx.AddTxIn(wire.NewTxIn(wire.NewOutPoint(parent, in.Vout), in.ScriptSig, witness))
		out := chain.OutPoint{TxID: chain.TxID(*parent), Index: chain.OutIndex(in.Vout)}
		spent[out] = chain.Output{Script: in.Prevout.ScriptPubKey.Hex}
	}
	for _, key := range v.Given.Outputs {
		tx.AddTxOut(wire.NewTxOut(1, (*OutputKey)(key).Script()))
	}
	parsed, err := chain.ParseTx(chaingen.Bytes(tx))
	check(t, err)
	row, err := RowOf(parsed, spent)
	check(t, err)
	return row
}

// BIP352_VECTORS names a copy of the BIP's send_and_receive_test_vectors.json.
func TestTheBIPsVectors(t *testing.T) {
	path := os.Getenv("BIP352_VECTORS")
	if path == "" {
		t.Skip("BIP352_VECTORS is not set")
	}
	text, err := os.ReadFile(path)
	check(t, err)
	var cases []struct {
		Comment   string
		Receiving []vector
	}
	check(t, json.Unmarshal(text, &cases))
	for _, c := range cases {
		for _, v := range c.Receiving {
			t.Run(c.Comment, v.test)
		}
	}
}

func (v *vector) test(t *testing.T) {
	spend, _ := secp.TimesG((*[32]byte)(v.Given.Keys.Spend))
	w := newWallet(t, (*[32]byte)(v.Given.Keys.Scan), spend.Compressed(), v.Given.Labels...)
	if got := w.Address(chain.Mainnet); got != v.Expected.Addresses[0] {
		t.Errorf("the address is %s", got)
	}
	row := v.row(t)
	if row == nil && len(v.Expected.Tweak) == 0 {
		return
	}
	if row == nil || !bytes.Equal(row.Tweak[:], v.Expected.Tweak) {
		t.Fatalf("got %x, want the tweak %x", row, v.Expected.Tweak)
	}
	for _, path := range Paths() {
		outputs, err := w.Outputs(path, slices.Repeat([]PublicKey{row.Tweak}, 16))
		check(t, err)
		found := slices.ContainsFunc(v.Given.Outputs, func(key hexText) bool {
			return slices.Contains(outputs, OutputKey(key))
		})
		if found != (len(v.Expected.Outputs)+v.Expected.Count > 0) {
			t.Errorf("%s: found is %t", path.Name, found)
		}
	}
}
