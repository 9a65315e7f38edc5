// Package chain holds Bitcoin's hashes and numbers as distinct types, and a
// block parser that works in place.
package chain

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
)

type (
	// Height is a block's distance from the genesis block.
	Height int32
	// TxNum counts transactions in chain order, from the genesis coinbase at 0.
	// A rollback frees numbers for reuse.
	TxNum uint64
	// Amount is a number of satoshis.
	Amount int64
	// OutIndex is an output's position in its transaction.
	OutIndex uint32
)

// Hashes are held in digest order. Their text form is reversed, as in the
// node's RPC and in the Electrum protocol.
type (
	// TxID identifies a transaction, without its witness.
	TxID [32]byte
	// BlockHash identifies a block.
	BlockHash [32]byte
	// ScriptHash is the SHA-256 of an output script.
	ScriptHash [32]byte
	// MerkleHash is a node of a merkle tree.
	MerkleHash [32]byte
)

// OutPoint names an output.
type OutPoint struct {
	TxID  TxID
	Index OutIndex
}

var errHashText = errors.New("a hash must be 64 hexadecimal digits")

// AppendHash appends the text form of h.
func AppendHash[H ~[32]byte](dst []byte, h H) []byte {
	slices.Reverse(h[:]) // h is a copy
	return hex.AppendEncode(dst, h[:])
}

// ParseHash reads the text form of a hash, in either case.
func ParseHash[H ~[32]byte](text string) (H, error) {
	var h H
	if len(text) != 2*len(h) {
		return h, errHashText
	}
	if _, err := hex.Decode(h[:], []byte(text)); err != nil {
		return h, errHashText
	}
	slices.Reverse(h[:])
	return h, nil
}

func (h TxID) String() string       { return string(AppendHash(nil, h)) }
func (h BlockHash) String() string  { return string(AppendHash(nil, h)) }
func (h ScriptHash) String() string { return string(AppendHash(nil, h)) }
func (h MerkleHash) String() string { return string(AppendHash(nil, h)) }

// MarshalText implements encoding.TextMarshaler.
func (h TxID) MarshalText() ([]byte, error) { return AppendHash(nil, h), nil }

// MarshalText implements encoding.TextMarshaler.
func (h BlockHash) MarshalText() ([]byte, error) { return AppendHash(nil, h), nil }

// MarshalText implements encoding.TextMarshaler.
func (h MerkleHash) MarshalText() ([]byte, error) { return AppendHash(nil, h), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *TxID) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash[TxID](string(text))
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *BlockHash) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash[BlockHash](string(text))
	return err
}

// HashScript gives the name by which wallets ask for an output script.
func HashScript(script []byte) ScriptHash { return sha256.Sum256(script) }

func doubleSHA(parts ...[]byte) (digest [32]byte) {
	first := sha256.New()
	for _, part := range parts {
		first.Write(part)
	}
	return sha256.Sum256(first.Sum(digest[:0]))
}

// HeaderSize is the length of a serialised block header.
const HeaderSize = 80

// Header is a serialised block header.
type Header [HeaderSize]byte

// Hash identifies the block.
func (h *Header) Hash() BlockHash { return doubleSHA(h[:]) }

// Prev identifies the parent block.
func (h *Header) Prev() BlockHash { return BlockHash(h[4:36]) }

// MerkleRoot commits to the block's txids.
func (h *Header) MerkleRoot() MerkleHash { return MerkleHash(h[36:68]) }

// UnixTime is the miner's timestamp.
func (h *Header) UnixTime() int64 { return int64(binary.LittleEndian.Uint32(h[68:72])) }

// TxLocation is a confirmed transaction's byte range in its block.
type TxLocation struct {
	ID           TxID
	Block        BlockHash
	Offset, Size int
}

// BlockID is a block's height and hash.
type BlockID struct {
	Height Height
	Hash   BlockHash
}
