package esplora

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

var scriptTypes = map[txscript.ScriptClass]string{
	txscript.PubKeyTy:              "p2pk",
	txscript.PubKeyHashTy:          "p2pkh",
	txscript.ScriptHashTy:          "p2sh",
	txscript.MultiSigTy:            "multisig",
	txscript.WitnessV0PubKeyHashTy: "v0_p2wpkh",
	txscript.WitnessV0ScriptHashTy: "v0_p2wsh",
	txscript.WitnessV1TaprootTy:    "v1_p2tr",
}

// scriptType is Esplora's name for a kind of output script.
func scriptType(script []byte) string {
	switch {
	case len(script) == 0:
		return "empty"
	case script[0] == txscript.OP_RETURN:
		return "op_return"
	case bytes.Equal(script, []byte{txscript.OP_1, 2, 0x4e, 0x73}):
		return "anchor"
	default:
		return cmp.Or(scriptTypes[txscript.GetScriptClass(script)], "unknown")
	}
}

// opcodeNames are btcd's, changed where Esplora's differ.
var opcodeNames = func() (names [256]string) {
	for name, op := range txscript.OpcodeByName {
		names[op] = strings.Replace(name, "OP_DATA_", "OP_PUSHBYTES_", 1)
	}
	for n := 1; n <= 16; n++ {
		names[txscript.OP_1-1+n] = fmt.Sprint("OP_PUSHNUM_", n)
	}
	names[txscript.OP_0] = "OP_0"
	names[txscript.OP_1NEGATE] = "OP_PUSHNUM_NEG1"
	names[txscript.OP_CHECKLOCKTIMEVERIFY] = "OP_CLTV"
	names[txscript.OP_CHECKSEQUENCEVERIFY] = "OP_CSV"
	return names
}()

// asm spells a script out as Esplora does.
func asm(script []byte) string {
	var words []string
	tokens := txscript.MakeScriptTokenizer(0, script)
	for tokens.Next() {
		words = append(words, opcodeNames[tokens.Opcode()])
		if len(tokens.Data()) > 0 {
			words = append(words, hex.EncodeToString(tokens.Data()))
		}
	}
	if tokens.Err() != nil {
		words = append(words, "<push past end>")
	}
	return strings.Join(words, " ")
}

// innerScripts are those that an input reveals, if what it spends was paid to their hash.
func innerScripts(in *wire.TxIn, spent []byte) (redeem, witness []byte) {
	if txscript.IsPayToScriptHash(spent) {
		for tokens := txscript.MakeScriptTokenizer(0, in.SignatureScript); tokens.Next(); {
			redeem = tokens.Data()
		}
		spent = redeem
	}
	if txscript.IsPayToWitnessScriptHash(spent) && len(in.Witness) > 0 {
		witness = in.Witness[len(in.Witness)-1]
	}
	return redeem, witness
}
