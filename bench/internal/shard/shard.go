// Package shard is what shardwriter and the benchmark both know about an index
// that holds one of the 32 shards at mainnet's density.
//
// Like shardwriter, it imports only what every release of electrod has.
package shard

import (
	"bufio"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"math/rand/v2"
	"os"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

const (
	// Bits is how many leading bits are zero in the shard's IDs.
	Bits = 5
	// Count is how many such shards make mainnet.
	Count = 1 << Bits
	// TxsPerBlock is as in a full block of mainnet.
	TxsPerBlock = 4000
)

// Names inside the writer's directory.
const (
	DataDir      = "data"
	ManifestFile = "manifest.gob"
)

// Holds reports whether an ID is in the shard.
func Holds(id shortid.Words) bool { return id.Hi>>(64-Bits) == 0 }

// NewScript draws P2WPKH scripts until one's ID is in the shard.
func NewScript(key *shortid.Key, random *rand.Rand) []byte {
	script := make([]byte, 22)
	script[1] = 20
	for {
		binary.LittleEndian.PutUint64(script[2:], random.Uint64())
		hash := chain.HashScript(script)
		if Holds(key.ScriptWords(&hash)) {
			return script
		}
	}
}

// Address is a script that a wallet can ask about.
type Address struct {
	Script  chain.ScriptHash
	History []chain.TxID
}

// Coin is an unspent output.
type Coin struct {
	OutPoint chain.OutPoint
	Value    chain.Amount
}

// Manifest describes the index. Most of its rows have random IDs; these are the ones that can be asked for.
type Manifest struct {
	Key     shortid.Key
	Headers []chain.Header // from the genesis block

	Txs     int
	Scripts int
	Entries int
	Coins   int

	Wallet    []Address // used and unused, shuffled
	WalletTxs [][]byte
	Deep      Address
	Spendable []Coin // shuffled
}

// Save writes the manifest.
func (m *Manifest) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = gob.NewEncoder(file).Encode(m)
	return errors.Join(err, file.Close())
}

// Load reads a manifest.
func Load(path string) (*Manifest, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m := new(Manifest)
	return m, gob.NewDecoder(bufio.NewReader(file)).Decode(m)
}
