// Package shortid shortens 32-byte hashes for storage.
//
// Among 1.5 billion scripts the chance that any two 88-bit IDs collide by
// accident is about 4 in a billion. A plain prefix of that length could be
// collided on purpose in 2^44 steps, so IDs are SipHash-2-4 under a secret key
// that each index draws for itself.
package shortid

import (
	"crypto/rand"
	"encoding/binary"

	"github.com/dchest/siphash"

	"electrod/internal/chain"
)

// Lengths in bytes.
const (
	Size         = 11
	TxPrefixSize = 5
)

type (
	// ScriptID stands for a script hash.
	ScriptID [Size]byte
	// CoinID stands for an outpoint.
	CoinID [Size]byte
	// TxPrefix narrows a txid down to a few candidates, which must be confirmed.
	TxPrefix [TxPrefixSize]byte
	// Key is an index's secret.
	Key [16]byte
)

// NewKey draws a random key.
func NewKey() Key {
	var k Key
	_, _ = rand.Read(k[:]) // never fails
	return k
}

func (k *Key) sum(data []byte) (digest [16]byte) {
	lo, hi := siphash.Hash128(binary.LittleEndian.Uint64(k[:8]), binary.LittleEndian.Uint64(k[8:]), data)
	binary.LittleEndian.PutUint64(digest[:8], lo)
	binary.LittleEndian.PutUint64(digest[8:], hi)
	return digest
}

// Script shortens a script hash.
func (k *Key) Script(h chain.ScriptHash) ScriptID {
	digest := k.sum(h[:])
	return ScriptID(digest[:Size])
}

// Coin shortens an outpoint.
func (k *Key) Coin(out chain.OutPoint) CoinID {
	var data [36]byte
	copy(data[:], out.TxID[:])
	binary.LittleEndian.PutUint32(data[32:], uint32(out.Index))
	digest := k.sum(data[:])
	return CoinID(digest[:Size])
}

// Tx shortens a txid. The key stops anyone from grinding txids into one bucket.
func (k *Key) Tx(id chain.TxID) TxPrefix {
	digest := k.sum(id[:])
	return TxPrefix(digest[:TxPrefixSize])
}
