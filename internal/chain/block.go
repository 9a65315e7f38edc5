package chain

import (
	"errors"
	"fmt"
	"slices"

	"electrod/internal/lanes"
)

// MaxBlockSize is the consensus bound on a serialised block.
const MaxBlockSize = 4_000_000

// ErrMalformed marks bytes that are not the block or transaction they should be.
var ErrMalformed = errors.New("malformed data")

// Output is a transaction output. Script points into the parsed bytes.
type Output struct {
	Value  Amount
	Script []byte
}

// Unspendable applies Bitcoin Core's rule for outputs that never become coins.
// It is narrower than btcd's: scripts that merely fail to parse are coins.
func (o *Output) Unspendable() bool {
	const opReturn, maxScriptSize = 0x6a, 10_000
	return len(o.Script) > maxScriptSize || (len(o.Script) > 0 && o.Script[0] == opReturn)
}

// IsTaproot reports whether the script is a witness program of version 1 and 32 bytes.
func (o *Output) IsTaproot() bool {
	const op1 = 0x51
	return len(o.Script) == 34 && o.Script[0] == op1 && o.Script[1] == 32
}

// Tx is a parsed transaction. Raw points into the parsed bytes.
type Tx struct {
	ID       TxID
	Raw      []byte
	BaseSize int        // without witness
	Inputs   []OutPoint // empty for a coinbase
	Outputs  []Output
}

// PaysTaproot reports whether any output IsTaproot.
func (t *Tx) PaysTaproot() bool {
	return slices.ContainsFunc(t.Outputs, func(o Output) bool { return o.IsTaproot() })
}

// Weight is the transaction's BIP 141 weight.
func (t *Tx) Weight() int { return 3*t.BaseSize + len(t.Raw) }

// VSize is the weight in virtual bytes, rounded up.
func (t *Tx) VSize() int { return (t.Weight() + 3) / 4 }

// WitnessID is the hash of the transaction with its witness.
func (t *Tx) WitnessID() TxID { return doubleSHA(t.Raw) }

// base gives the bytes that the txid covers, in three parts.
func (t *Tx) base() (version, body, lockTime []byte) {
	bodyStart := 4
	if t.HasWitness() {
		bodyStart += 2 // the witness flag
	}
	return t.Raw[:4], t.Raw[bodyStart:][:t.BaseSize-8], t.Raw[len(t.Raw)-4:]
}

// Block is a parsed block. Parsing into a used Block reuses its memory, so a
// warm one allocates nothing.
type Block struct {
	Header Header
	Hash   BlockHash
	Txs    []Tx
	Raw    []byte

	parser parser
	hasher lanes.Batch
	levels [2][]MerkleHash // of a merkle tree: the leaves, and room for those above
}

// Parse reads raw, which must not change while b is in use, and checks the
// transactions against the header's merkle root.
func (b *Block) Parse(raw []byte) error {
	p := &b.parser
	p.reset(raw)
	b.Raw = raw
	copy(b.Header[:], p.take(HeaderSize))
	b.Hash = b.Header.Hash()
	b.readTxs()
	if err := p.finish(); err != nil {
		return err
	}
	if len(b.Txs) == 0 {
		return fmt.Errorf("%w: a block without transactions", ErrMalformed)
	}
	b.Txs[0].Inputs = nil
	root, repeated := b.reduce(b.leaves())
	if repeated || root != b.Header.MerkleRoot() {
		return fmt.Errorf("%w: the transactions do not match the merkle root", ErrMalformed)
	}
	return nil
}

func (b *Block) readTxs() {
	const minTxSize = 4 + 1 + 41 + 1 + 4 // with one input, and no output
	p := &b.parser
	count := p.count()
	if count > len(p.data)/minTxSize {
		p.runOut()
		count = 0
	}
	b.Txs = slices.Grow(b.Txs[:0], count)[:count] // at once, since the hasher points into it
	b.hasher.Twice = true
	defer b.hasher.Flush()
	for i := range b.Txs {
		tx := &b.Txs[i]
		p.tx(tx)
		if !p.ok() {
			b.Txs = b.Txs[:i]
			return
		}
		version, body, lockTime := tx.base()
		b.hasher.Add((*[32]byte)(&tx.ID), version, body, lockTime)
	}
}

// leaves copies the txids.
func (b *Block) leaves() []MerkleHash {
	leaves := b.levels[0][:0]
	for i := range b.Txs {
		leaves = append(leaves, MerkleHash(b.Txs[i].ID))
	}
	b.levels[0] = leaves
	return leaves
}

// reduce consumes level and returns its root.
func (b *Block) reduce(level []MerkleHash) (root MerkleHash, repeated bool) {
	spare := slices.Grow(b.levels[1], (len(level)+1)/2)
	b.levels[1] = spare
	for len(level) > 1 {
		repeated = repeated || hasEqualSiblings(level)
		above := spare[:(len(level)+1)/2]
		ascend(&b.hasher, level, above)
		level, spare = above, level
	}
	return level[0], repeated
}

// BlockSize measures a block.
type BlockSize struct{ Txs, Bytes, Weight int }

// Size measures the block.
func (b *Block) Size() BlockSize {
	size := BlockSize{len(b.Txs), len(b.Raw), 4 * FirstTxOffset(len(b.Txs))}
	for i := range b.Txs {
		size.Weight += b.Txs[i].Weight()
	}
	return size
}

// ParseTx reads one transaction, leaving a coinbase's null input in place. Its
// memory is proportional to len(raw) whatever counts raw claims, so it is safe
// on bytes from a client.
func ParseTx(raw []byte) (*Tx, error) {
	var p parser
	var tx Tx
	p.reset(raw)
	p.tx(&tx)
	if err := p.finish(); err != nil {
		return nil, err
	}
	tx.ID = doubleSHA(tx.base())
	return &tx, nil
}

// FirstTxOffset is where the coinbase starts in a block of txCount transactions.
func FirstTxOffset(txCount int) int { return HeaderSize + countSize(uint64(txCount)) }

func countSize(n uint64) int {
	switch {
	case n < 0xfd:
		return 1
	case n <= 0xffff:
		return 3
	case n <= 0xffffffff:
		return 5
	}
	return 9
}
