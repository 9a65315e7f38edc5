package silent

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/secp"
)

// Hint is the start of an OutputKey. It is enough to tell which transactions are worth a closer look.
type Hint [4]byte

// Hint gives the key's.
func (k *OutputKey) Hint() Hint { return Hint(k[:]) }

// Row is all that a scan needs of a transaction.
type Row struct {
	Tweak PublicKey
	Hints []Hint // of its Taproot outputs
}

// MayPay reports whether a transaction has both inputs and a Taproot output. Only then has it a Row.
func MayPay(tx *chain.Tx) bool { return len(tx.Inputs) > 0 && tx.PaysTaproot() }

// RowOf gives nil for a transaction that can be no silent payment. spent has the scripts that it spends.
func RowOf(tx *chain.Tx, spent map[chain.OutPoint]chain.Output) (*Row, error) {
	if !MayPay(tx) {
		return nil, nil
	}
	var whole wire.MsgTx
	if err := whole.Deserialize(bytes.NewReader(tx.Raw)); err != nil {
		return nil, err
	}
	var keys []secp.Point
	var outPoints [][]byte
	for i, in := range tx.Inputs {
		prevout, known := spent[in]
		if !known {
			return nil, fmt.Errorf("what input %d of a transaction spends is not known", i)
		}
		version, _, err := txscript.ExtractWitnessProgramInfo(prevout.Script)
		if err == nil && version > 1 {
			return nil, nil
		}
		if key, ok := inputKey(whole.TxIn[i], prevout.Script); ok {
			keys = append(keys, key)
		}
		outPoints = append(outPoints, binary.LittleEndian.AppendUint32(in.TxID[:], uint32(in.Index)))
	}
	tweak, ok := tweakOf(keys, slices.MinFunc(outPoints, bytes.Compare))
	if !ok {
		return nil, nil
	}
	row := &Row{Tweak: tweak}
	for _, out := range tx.Outputs {
		if out.IsTaproot() {
			row.Hints = append(row.Hints, Hint(out.Script[2:]))
		}
	}
	return row, nil
}

func tweakOf(keys []secp.Point, leastOutPoint []byte) (tweak PublicKey, ok bool) {
	total, ok := secp.Sum(keys...)
	if !ok {
		return tweak, false
	}
	compressed := total.Compressed()
	hash := taggedHash(&inputsTag, leastOutPoint, compressed[:])
	product, ok := total.Times(&hash)
	if !ok {
		return tweak, false
	}
	return product.Compressed(), true
}

// inputKey finds the public key that an input contributes, if it is of a kind that does.
func inputKey(in *wire.TxIn, script []byte) (secp.Point, bool) {
	var key []byte
	nested := txscript.IsPayToScriptHash(script) && len(in.SignatureScript) > 0 &&
		txscript.IsPayToWitnessPubKeyHash(in.SignatureScript[1:])
	switch {
	case txscript.IsPayToPubKeyHash(script):
		key = keyWithHash(in.SignatureScript, script[3:23])
	case len(in.Witness) == 0:
	case nested, txscript.IsPayToWitnessPubKeyHash(script):
		key = in.Witness[len(in.Witness)-1]
	case txscript.IsPayToTaproot(script) && !hasUnknownInternalKey(in.Witness):
		const evenY = 2
		key = append([]byte{evenY}, script[2:]...)
	}
	if len(key) != len(PublicKey{}) {
		return secp.Point{}, false
	}
	return secp.Parse((*PublicKey)(key))
}

// keyWithHash looks everywhere in a script, from its end, since anybody can add to one.
func keyWithHash(script, hash []byte) []byte {
	for end := len(script); end >= len(PublicKey{}); end-- {
		key := script[end-len(PublicKey{}) : end]
		if bytes.Equal(address.Hash160(key), hash) {
			return key
		}
	}
	return nil
}

// numsPoint is BIP 341's H, whose private key nobody knows.
var numsPoint = fromHex("50929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0")

// hasUnknownInternalKey reports whether a Taproot input is spent by a script, and shows that no key could have.
func hasUnknownInternalKey(witness wire.TxWitness) bool {
	last := witness[len(witness)-1]
	if len(witness) > 1 && len(last) > 0 && last[0] == txscript.TaprootAnnexTag {
		witness = witness[:len(witness)-1]
	}
	control := witness[len(witness)-1]
	return len(witness) > 1 && len(control) > 0 && bytes.HasPrefix(control[1:], numsPoint[:])
}
