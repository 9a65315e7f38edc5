// Package chaingen makes seeded regtest blocks and transactions that a real
// node accepts, for tests, the demo and the benchmark. It serialises with btcd,
// so what it makes owes nothing to electrod's own parser.
package chaingen

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
)

// Maturity is how many blocks must follow a coinbase before it can be spent.
const Maturity = 100

// firstTime, in 2020, is after the date from which btcd allows P2SH and so segwit.
const firstTime = 1_600_000_000

var regtest = &chaincfg.RegressionNetParams

// Owner numbers a script that anyone can spend without a signature.
type Owner uint64

// witnessScript is "<owner> DROP DROP TRUE"; the second DROP takes the padding.
func (o Owner) witnessScript() []byte {
	script := binary.BigEndian.AppendUint64([]byte{txscript.OP_DATA_8}, uint64(o))
	return append(script, txscript.OP_DROP, txscript.OP_DROP, txscript.OP_TRUE)
}

// Script is the owner's P2WSH output script.
func (o Owner) Script() []byte {
	program := sha256.Sum256(o.witnessScript())
	return append([]byte{txscript.OP_0, txscript.OP_DATA_32}, program[:]...)
}

// Pay makes an output to the owner.
func (o Owner) Pay(value chain.Amount) *wire.TxOut { return wire.NewTxOut(int64(value), o.Script()) }

// Coin is an output that pays an Owner.
type Coin struct {
	OutPoint wire.OutPoint
	Owner    Owner
	Value    chain.Amount
}

// CoinOf is output index of tx, which must pay owner.
func CoinOf(tx *wire.MsgTx, index chain.OutIndex, owner Owner) Coin {
	return Coin{wire.OutPoint{Hash: tx.TxHash(), Index: uint32(index)}, owner, chain.Amount(tx.TxOut[index].Value)}
}

func (c Coin) input(padding []byte) *wire.TxIn {
	const replaceable = wire.MaxTxInSequenceNum - 2
	witness := wire.TxWitness{padding, c.Owner.witnessScript()}
	return &wire.TxIn{PreviousOutPoint: c.OutPoint, Sequence: replaceable, Witness: witness}
}

// Spend makes a standard, replaceable transaction.
func Spend(coins []Coin, outputs ...*wire.TxOut) *wire.MsgTx {
	tx := &wire.MsgTx{Version: 2, TxOut: outputs}
	for _, c := range coins {
		tx.AddTxIn(c.input([]byte{1}))
	}
	return tx
}

// Subsidy is what a regtest block may create.
func Subsidy(height chain.Height) chain.Amount {
	return chain.Amount(blockchain.CalcBlockSubsidy(int32(height), regtest))
}

// Genesis is regtest's first block.
func Genesis() *wire.MsgBlock { return regtest.GenesisBlock }

// Mine makes the block at height on top of parent. The subsidy goes to miner,
// and salt tells apart blocks that would otherwise be equal.
func Mine(parent *wire.BlockHeader, height chain.Height, miner Owner, salt uint32, txs []*wire.MsgTx) *wire.MsgBlock {
	saltBytes := binary.BigEndian.AppendUint32(nil, salt)
	script, _ := txscript.NewScriptBuilder().AddInt64(int64(height)).AddData(saltBytes).Script()
	reserved := make([]byte, chainhash.HashSize)
	coinbase := &wire.MsgTx{Version: 2, TxOut: []*wire.TxOut{miner.Pay(Subsidy(height))}}
	noCoin := wire.NewOutPoint(&chainhash.Hash{}, wire.MaxPrevOutIndex)
	coinbase.AddTxIn(wire.NewTxIn(noCoin, script, wire.TxWitness{reserved}))

	txs = append([]*wire.MsgTx{coinbase}, txs...)
	witnessRoot := merkleRoot(txs, true)
	commitment := chainhash.DoubleHashB(append(witnessRoot[:], reserved...))
	coinbase.AddTxOut(wire.NewTxOut(0, append(bytes.Clone(blockchain.WitnessMagicBytes), commitment...)))
	return Seal(parent, txs)
}

// Seal puts a header with regtest's proof of work on txs, valid or not.
func Seal(parent *wire.BlockHeader, txs []*wire.MsgTx) *wire.MsgBlock {
	block := &wire.MsgBlock{Transactions: txs, Header: wire.BlockHeader{
		Version:    0x20000000,
		PrevBlock:  parent.BlockHash(),
		MerkleRoot: merkleRoot(txs, false),
		Timestamp:  time.Unix(max(parent.Timestamp.Unix()+1, firstTime), 0),
		Bits:       regtest.PowLimitBits,
	}}
	Solve(&block.Header)
	return block
}

// Solve finds a nonce that meets the header's target.
func Solve(header *wire.BlockHeader) {
	target := blockchain.CompactToBig(header.Bits)
	for {
		hash := header.BlockHash()
		if blockchain.HashToBig(&hash).Cmp(target) <= 0 {
			return
		}
		header.Nonce++
	}
}

func merkleRoot(txs []*wire.MsgTx, witness bool) chainhash.Hash {
	wrapped := make([]*btcutil.Tx, len(txs))
	for i, tx := range txs {
		wrapped[i] = btcutil.NewTx(tx)
	}
	return blockchain.CalcMerkleRoot(wrapped, witness)
}

// Bytes serialises a block, header or transaction.
func Bytes(item interface{ Serialize(io.Writer) error }) []byte {
	var buf bytes.Buffer
	_ = item.Serialize(&buf) // a Buffer takes every write
	return buf.Bytes()
}

// WriteFramed appends a block in the form that bitcoind's -loadblock reads.
func WriteFramed(w io.Writer, block *wire.MsgBlock) error {
	raw := Bytes(block)
	frame := binary.LittleEndian.AppendUint32(nil, uint32(regtest.Net))
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(raw)))
	if _, err := w.Write(frame); err != nil {
		return err
	}
	_, err := w.Write(raw)
	return err
}

// OwnerOf searches owners up to limit for the one with an output script.
func OwnerOf(script []byte, limit Owner) (Owner, bool) {
	for o := range limit + 1 {
		if bytes.Equal(o.Script(), script) {
			return o, true
		}
	}
	return 0, false
}
