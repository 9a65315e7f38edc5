// Package runs is an external sort. Records go into a Stream in any order and
// come back sorted, shard by shard, within a fixed amount of memory.
package runs

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// Shards is the number of ID ranges. On mainnet one takes a minute or two to
// merge on a small machine, which is what a kill can cost.
const Shards = 1 << shardBits

const (
	shardBits = store.ShardBits
	tailBits  = 40
	tailMask  = 1<<tailBits - 1
)

// Key is an 88-bit ID, a 38-bit transaction number and two flag bits, held as
// one 128-bit integer so that comparing and sorting are cheap.
type Key struct{ Hi, Lo uint64 }

// NewKey packs a key.
func NewKey(id shortid.Words, num chain.TxNum, flags uint8) Key {
	return Key{id.Hi, id.Lo | uint64(num)<<2 | uint64(flags)}
}

// ID is the key's first part.
func (k Key) ID() shortid.Words { return shortid.Words{Hi: k.Hi, Lo: k.Lo &^ tailMask} }

// Num is the key's transaction number.
func (k Key) Num() chain.TxNum { return chain.TxNum(k.Lo & tailMask >> 2) }

// Flags are the key's last two bits.
func (k Key) Flags() uint8 { return uint8(k.Lo & 3) }

// Advance adds to the transaction number.
func (k *Key) Advance(by chain.TxNum) { k.Lo += uint64(by) << 2 }

// SameID compares the IDs alone.
func (k Key) SameID(o Key) bool { return k.Hi == o.Hi && (k.Lo^o.Lo)>>tailBits == 0 }

// SameIDAndNum compares all but the flags.
func (k Key) SameIDAndNum(o Key) bool { return (k.Hi^o.Hi)|(k.Lo^o.Lo)>>2 == 0 }

// Less orders keys by ID, then number, then flags.
func (k Key) Less(o Key) bool { return k.Hi < o.Hi || (k.Hi == o.Hi && k.Lo < o.Lo) }

func (k Key) shard() uint64 { return k.Hi >> (64 - shardBits) }

// Record is a key with a payload. The payload comes first because Go pads a
// struct that ends in an empty field.
type Record[P any] struct {
	Payload P
	Key
}

// None is the payload of a record that is only a key.
type None struct{}

// MaxPayload bounds an encoded payload.
const MaxPayload = 32

// Format says how a stream's records are written.
type Format[P any] struct {
	// IDSize is how many leading bytes of an ID are kept; the rest must be zero.
	IDSize int
	// Put writes a payload and Get reads one. Both return its length, and are
	// given at least MaxPayload bytes. They are nil for None.
	Put func(dst []byte, p *P) int
	Get func(src []byte, p *P) int
}
