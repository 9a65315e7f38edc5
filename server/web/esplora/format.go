package esplora

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/electrum"
	"electrod/internal/chain"
)

type statusJSON struct {
	Confirmed bool             `json:"confirmed"`
	Height    *chain.Height    `json:"block_height,omitempty"`
	Hash      *chain.BlockHash `json:"block_hash,omitempty"`
	Time      int64            `json:"block_time,omitempty"`
}

func (r *request) confirmedAt(height chain.Height) (statusJSON, error) {
	header, err := r.view.Chain.Header(height)
	return statusJSON{true, &height, new(header.Hash()), header.UnixTime()}, err
}

func (r *request) statusOf(tx electrum.PlacedTx) (statusJSON, error) {
	if tx.Place == nil {
		return statusJSON{}, nil
	}
	return r.confirmedAt(tx.Place.Height)
}

type outputJSON struct {
	Script  string       `json:"scriptpubkey"`
	Asm     string       `json:"scriptpubkey_asm"`
	Type    string       `json:"scriptpubkey_type"`
	Address string       `json:"scriptpubkey_address,omitempty"`
	Value   chain.Amount `json:"value"`
}

var scriptTypes = map[txscript.ScriptClass]string{
	txscript.PubKeyTy: "p2pk", txscript.PubKeyHashTy: "p2pkh", txscript.ScriptHashTy: "p2sh", txscript.MultiSigTy: "multisig",
	txscript.WitnessV0PubKeyHashTy: "v0_p2wpkh", txscript.WitnessV0ScriptHashTy: "v0_p2wsh", txscript.WitnessV1TaprootTy: "v1_p2tr",
}

func (r *request) output(out chain.Output) *outputJSON {
	class := txscript.GetScriptClass(out.Script)
	o := &outputJSON{Script: hex.EncodeToString(out.Script), Asm: asm(out.Script), Type: cmp.Or(scriptTypes[class], "unknown"), Value: out.Value}
	switch {
	case len(out.Script) == 0:
		o.Type = "empty"
	case out.Script[0] == txscript.OP_RETURN:
		o.Type = "op_return"
	}
	o.Address = r.Network.Address(out.Script)
	return o
}

// opcodeNames are btcd's, changed where Esplora's differ.
var opcodeNames = func() (names [256]string) {
	for name, op := range txscript.OpcodeByName {
		names[op] = strings.Replace(name, "OP_DATA_", "OP_PUSHBYTES_", 1)
	}
	for n := 1; n <= 16; n++ {
		names[txscript.OP_1-1+n] = fmt.Sprint("OP_PUSHNUM_", n)
	}
	names[txscript.OP_0], names[txscript.OP_1NEGATE] = "OP_0", "OP_PUSHNUM_NEG1"
	names[txscript.OP_CHECKLOCKTIMEVERIFY], names[txscript.OP_CHECKSEQUENCEVERIFY] = "OP_CLTV", "OP_CSV"
	return names
}()

func asm(script []byte) string {
	var words []string
	tokens := txscript.MakeScriptTokenizer(0, script)
	for tokens.Next() {
		if words = append(words, opcodeNames[tokens.Opcode()]); len(tokens.Data()) > 0 {
			words = append(words, hex.EncodeToString(tokens.Data()))
		}
	}
	if tokens.Err() != nil {
		words = append(words, "<push past end>")
	}
	return strings.Join(words, " ")
}

type inputJSON struct {
	TxID       chain.TxID     `json:"txid"`
	Vout       chain.OutIndex `json:"vout"`
	Prevout    *outputJSON    `json:"prevout"`
	Script     string         `json:"scriptsig"`
	Asm        string         `json:"scriptsig_asm"`
	Witness    []string       `json:"witness,omitempty"`
	IsCoinbase bool           `json:"is_coinbase"`
	Sequence   uint32         `json:"sequence"`
}

type txJSON struct {
	TxID     chain.TxID    `json:"txid"`
	Version  int32         `json:"version"`
	LockTime uint32        `json:"locktime"`
	Vin      []*inputJSON  `json:"vin"`
	Vout     []*outputJSON `json:"vout"`
	Size     int           `json:"size"`
	Weight   int           `json:"weight"`
	Fee      chain.Amount  `json:"fee"`
	Status   statusJSON    `json:"status"`
}

// layOut leaves the prevouts and the fee to be filled in. btcd's decoder is safe here, since the node has accepted the bytes.
func (r *request) layOut(tx electrum.PlacedTx) (*txJSON, error) {
	var full wire.MsgTx
	if err := full.Deserialize(bytes.NewReader(tx.Raw)); err != nil {
		return nil, err
	}
	status, err := r.statusOf(tx)
	out := &txJSON{TxID: tx.ID, Version: full.Version, LockTime: full.LockTime, Size: len(tx.Raw), Weight: tx.Weight(), Status: status}
	for i, in := range full.TxIn {
		out.Vin = append(out.Vin, &inputJSON{
			TxID: tx.Inputs[i].TxID, Vout: tx.Inputs[i].Index, Script: hex.EncodeToString(in.SignatureScript), Asm: asm(in.SignatureScript),
			Witness: in.Witness.ToHexStrings(), IsCoinbase: tx.Place != nil && tx.Place.Pos == 0, Sequence: in.Sequence,
		})
	}
	for _, output := range tx.Outputs {
		out.Vout = append(out.Vout, r.output(output))
	}
	return out, err
}

func (tx *txJSON) setFee() {
	if tx.Vin[0].IsCoinbase {
		return
	}
	for _, in := range tx.Vin {
		tx.Fee += in.Prevout.Value
	}
	for _, out := range tx.Vout {
		tx.Fee -= out.Value
	}
}
