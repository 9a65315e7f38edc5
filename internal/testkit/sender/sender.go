// Package sender makes silent payments as a wallet does (BIP 352), with btcd's arithmetic and none of electrod's.
package sender

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// Key derives a private key from a name.
func Key(name string) *btcec.PrivateKey {
	key, _ := btcec.PrivKeyFromBytes(chainhash.HashB([]byte(name)))
	return key
}

// Receiver is a silent-payment wallet.
type Receiver struct{ Scan, Spend *btcec.PrivateKey }

// NewReceiver derives one from a name.
func NewReceiver(name string) Receiver { return Receiver{Key(name + " scan"), Key(name + " spend")} }

// Params are the keys that a server is given.
func (r Receiver) Params() []any {
	return []any{hex.EncodeToString(r.Scan.Serialize()), hex.EncodeToString(r.Spend.PubKey().SerializeCompressed())}
}

func hashed(tag string, parts ...[]byte) *btcec.ModNScalar {
	scalar := new(btcec.ModNScalar)
	scalar.SetByteSlice(chainhash.TaggedHash([]byte("BIP0352/"+tag), parts...)[:])
	return scalar
}

func public(scalar *btcec.ModNScalar) *btcec.PublicKey {
	return btcec.PrivKeyFromScalar(scalar).PubKey()
}

// Kind is how a coin is locked.
type Kind int

// The kinds. The keys of those from Uncompressed on do not count.
const (
	P2PKH Kind = iota
	P2WPKH
	NestedP2WPKH
	TaprootKey
	TaprootScript
	Uncompressed
	TaprootWithoutKey
	P2WSH
	Kinds
)

// Coin is an output that the sender can spend. Its OutPoint and Value are for the caller to fill in.
type Coin struct {
	Kind     Kind
	Key      *btcec.PrivateKey
	OutPoint wire.OutPoint
	Value    int64
}

var anyoneCanSpend = txscript.NewBaseTapLeaf([]byte{txscript.OP_TRUE})

func (c *Coin) internalKey() *btcec.PublicKey {
	if c.Kind != TaprootWithoutKey {
		return c.Key.PubKey()
	}
	// BIP 341's H.
	uncompressedG := public(new(btcec.ModNScalar).SetInt(1)).SerializeUncompressed()
	h, _ := schnorr.ParsePubKey(chainhash.HashB(uncompressedG))
	return h
}

func (c *Coin) outputKey() *btcec.PublicKey {
	return txscript.ComputeTaprootOutputKey(c.internalKey(), new(anyoneCanSpend.TapHash())[:])
}

func (c *Coin) witnessProgram() []byte {
	return slices.Concat([]byte{0, 20}, address.Hash160(c.Key.PubKey().SerializeCompressed()))
}

// Script is what the coin is paid to.
func (c *Coin) Script() []byte {
	payToKeyHash := func(key []byte) []byte {
		return slices.Concat([]byte{0x76, 0xa9, 20}, address.Hash160(key), []byte{0x88, 0xac})
	}
	switch c.Kind {
	case P2PKH:
		return payToKeyHash(c.Key.PubKey().SerializeCompressed())
	case Uncompressed:
		return payToKeyHash(c.Key.PubKey().SerializeUncompressed())
	case P2WPKH:
		return c.witnessProgram()
	case NestedP2WPKH:
		return slices.Concat([]byte{0xa9, 20}, address.Hash160(c.witnessProgram()), []byte{0x87})
	case P2WSH:
		return slices.Concat([]byte{0, 32}, chainhash.HashB(anyoneCanSpend.Script))
	}
	return slices.Concat([]byte{0x51, 32}, schnorr.SerializePubKey(c.outputKey()))
}

// secret is what the coin adds to the sum of the private keys.
func (c *Coin) secret() *btcec.ModNScalar {
	switch {
	case c.Kind >= Uncompressed:
		return new(btcec.ModNScalar)
	case c.Kind < TaprootKey:
		return new(c.Key.Key)
	}
	tweaked := txscript.TweakTaprootPrivKey(*c.Key, new(anyoneCanSpend.TapHash())[:])
	const oddY = 3
	if tweaked.PubKey().SerializeCompressed()[0] == oddY {
		tweaked.Key.Negate()
	}
	return &tweaked.Key
}

// NoLabel stands for a wallet's plain address.
const NoLabel = -1

// Pay spends coins to a receiver's label, after a Taproot output that is somebody else's. It also gives the tweak.
func Pay(to Receiver, label int, fee int64, coins ...Coin) (tx *wire.MsgTx, tweak string, err error) {
	tx = wire.NewMsgTx(2)
	sum := new(btcec.ModNScalar)
	var outPoints [][]byte
	value := -fee
	for _, coin := range coins {
		tx.AddTxIn(&wire.TxIn{PreviousOutPoint: coin.OutPoint})
		sum.Add(coin.secret())
		outPoints = append(outPoints, binary.LittleEndian.AppendUint32(coin.OutPoint.Hash[:], coin.OutPoint.Index))
		value += coin.Value
	}
	sum.Mul(hashed("Inputs", slices.MinFunc(outPoints, bytes.Compare), public(sum).SerializeCompressed()))
	shared := public(new(btcec.ModNScalar).Mul2(sum, &to.Scan.Key))
	output := hashed("SharedSecret", shared.SerializeCompressed(), make([]byte, 4)).Add(&to.Spend.Key)
	if label != NoLabel {
		output.Add(hashed("Label", to.Scan.Serialize(), binary.BigEndian.AppendUint32(nil, uint32(label))))
	}
	for _, key := range []*btcec.PublicKey{Key("somebody else").PubKey(), public(output)} {
		tx.AddTxOut(wire.NewTxOut(value/2, slices.Concat([]byte{0x51, 32}, schnorr.SerializePubKey(key))))
	}
	return tx, hex.EncodeToString(public(sum).SerializeCompressed()), sign(tx, coins)
}

func sign(tx *wire.MsgTx, coins []Coin) (err error) {
	spent := txscript.NewMultiPrevOutFetcher(nil)
	for _, coin := range coins {
		spent.AddPrevOut(coin.OutPoint, wire.NewTxOut(coin.Value, coin.Script()))
	}
	hashes := txscript.NewTxSigHashes(tx, spent)
	const all = txscript.SigHashAll
	for i, c := range coins {
		in := tx.TxIn[i]
		switch c.Kind {
		case P2PKH, Uncompressed:
			in.SignatureScript, err = txscript.SignatureScript(tx, i, c.Script(), all, c.Key, c.Kind == P2PKH)
		case P2WPKH, NestedP2WPKH:
			in.Witness, err = txscript.WitnessSignature(tx, hashes, i, c.Value, c.witnessProgram(), all, c.Key, true)
		case TaprootKey:
			root := anyoneCanSpend.TapHash()
			in.Witness = make(wire.TxWitness, 1)
			in.Witness[0], err = txscript.RawTxInTaprootSignature(tx, hashes, i, c.Value, c.Script(), root[:], all, c.Key)
		case P2WSH:
			in.Witness = wire.TxWitness{anyoneCanSpend.Script}
		default:
			parity := c.outputKey().SerializeCompressed()[0] & 1
			control := append([]byte{byte(txscript.BaseLeafVersion) | parity}, schnorr.SerializePubKey(c.internalKey())...)
			in.Witness = wire.TxWitness{anyoneCanSpend.Script, control}
		}
		if c.Kind == NestedP2WPKH {
			in.SignatureScript = append([]byte{22}, c.witnessProgram()...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
