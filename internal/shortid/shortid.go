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
	"math/bits"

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

// Words is an ID as two big-endian integers, zero after its last byte. The first
// sync keeps IDs so, as moving 11-byte arrays about cost it a tenth of its time.
type Words struct{ Hi, Lo uint64 }

// ToWords converts an ID.
func ToWords(id [Size]byte) Words {
	last := uint64(binary.BigEndian.Uint32(id[7:])) << 40 // the shift drops id[7], which Hi has
	return Words{binary.BigEndian.Uint64(id[:]), last}
}

// Put writes the ID.
func (w Words) Put(id *[Size]byte) {
	binary.BigEndian.PutUint64(id[:], w.Hi)
	id[8], id[9], id[10] = byte(w.Lo>>56), byte(w.Lo>>48), byte(w.Lo>>40)
}

func (w Words) bytes() (id [Size]byte) {
	w.Put(&id)
	return id
}

// cut takes an ID from the start of a SipHash, whose words are little-endian.
func cut(first, second uint64) Words {
	return Words{bits.ReverseBytes64(first), bits.ReverseBytes64(second) >> 40 << 40}
}

func (w Words) txPrefix() Words {
	const unused = 64 - 8*TxPrefixSize
	return Words{Hi: w.Hi >> unused << unused}
}

func (k *Key) sum(data []byte) Words {
	return cut(siphash.Hash128(binary.LittleEndian.Uint64(k[:8]), binary.LittleEndian.Uint64(k[8:]), data))
}

// outPointBytes is what is hashed for a coin's ID.
type outPointBytes [36]byte

func (o *outPointBytes) set(id *chain.TxID, index chain.OutIndex) {
	*(*chain.TxID)(o[:]) = *id
	binary.LittleEndian.PutUint32(o[32:], uint32(index))
}

// ScriptWords shortens a script hash.
func (k *Key) ScriptWords(h *chain.ScriptHash) Words { return k.sum(h[:]) }

// CoinWords shortens an outpoint.
func (k *Key) CoinWords(id *chain.TxID, index chain.OutIndex) Words {
	var data outPointBytes
	data.set(id, index)
	return k.sum(data[:])
}

// TxWords shortens a txid. The key stops anyone from grinding txids into one bucket.
func (k *Key) TxWords(id *chain.TxID) Words { return k.sum(id[:]).txPrefix() }

// Script is ScriptWords in bytes.
func (k *Key) Script(h chain.ScriptHash) ScriptID { return k.ScriptWords(&h).bytes() }

// Coin is CoinWords in bytes.
func (k *Key) Coin(out chain.OutPoint) CoinID { return k.CoinWords(&out.TxID, out.Index).bytes() }

// Tx is TxWords in bytes.
func (k *Key) Tx(id chain.TxID) TxPrefix {
	padded := k.TxWords(&id).bytes()
	return TxPrefix(padded[:])
}
