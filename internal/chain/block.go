package chain

import (
	"encoding/binary"
	"errors"
	"fmt"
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

// Tx is a parsed transaction. Raw points into the parsed bytes.
type Tx struct {
	ID       TxID
	Raw      []byte
	BaseSize int        // without witness
	Inputs   []OutPoint // empty for a coinbase
	Outputs  []Output
}

// Weight is the transaction's BIP 141 weight.
func (t *Tx) Weight() int { return 3*t.BaseSize + len(t.Raw) }

// VSize is the weight in virtual bytes, rounded up.
func (t *Tx) VSize() int { return (t.Weight() + 3) / 4 }

// WitnessID is the hash of the transaction with its witness.
func (t *Tx) WitnessID() TxID { return doubleSHA(t.Raw) }

// Block is a parsed block. Parsing into a used Block reuses its memory, so a
// warm one allocates nothing.
type Block struct {
	Header Header
	Hash   BlockHash
	Txs    []Tx
	Raw    []byte

	parser parser
	tree   []MerkleHash
}

// Parse reads raw, which must not change while b is in use, and checks the
// transactions against the header's merkle root.
func (b *Block) Parse(raw []byte) error {
	p := &b.parser
	p.reset(raw)
	b.Raw, b.Txs, b.tree = raw, b.Txs[:0], b.tree[:0]
	copy(b.Header[:], p.take(HeaderSize))
	b.Hash = b.Header.Hash()
	for n := p.count(); n > 0 && p.err == nil; n-- {
		b.Txs = append(b.Txs, Tx{})
		tx := &b.Txs[len(b.Txs)-1]
		p.tx(tx)
		b.tree = append(b.tree, MerkleHash(tx.ID))
	}
	if err := p.finish(); err != nil {
		return err
	}
	if len(b.Txs) == 0 {
		return fmt.Errorf("%w: a block without transactions", ErrMalformed)
	}
	b.Txs[0].Inputs = nil
	if root, repeated := reduce(b.tree); repeated || root != b.Header.MerkleRoot() {
		return fmt.Errorf("%w: the transactions do not match the merkle root", ErrMalformed)
	}
	return nil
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

// parser is a cursor that remembers its first error; after one, reads give zeros.
type parser struct {
	data []byte
	pos  int
	err  error

	// Transactions slice these. Growth leaves earlier slices on the old array, still valid.
	inputs   []OutPoint
	outputs  []Output
	stripped []byte
}

func (p *parser) reset(data []byte) {
	p.data, p.pos, p.err = data, 0, nil
	p.inputs, p.outputs = p.inputs[:0], p.outputs[:0]
}

func (p *parser) fail(why string) {
	if p.err == nil {
		p.err = fmt.Errorf("%w: %s at byte %d of %d", ErrMalformed, why, p.pos, len(p.data))
	}
	p.pos = len(p.data)
}

func (p *parser) finish() error {
	if p.pos < len(p.data) {
		p.fail("extra bytes")
	}
	return p.err
}

var zeros [HeaderSize]byte

func (p *parser) take(n int) []byte {
	if n > len(p.data)-p.pos {
		p.fail("cut short")
		return zeros[:]
	}
	p.pos += n
	return p.data[p.pos-n : p.pos : p.pos]
}

// count reads a CompactSize that counts bytes or items still to come.
func (p *parser) count() int {
	first := p.take(1)[0]
	if first < 0xfd {
		return int(first)
	}
	width := 2 << (first - 0xfd)
	var word [8]byte
	copy(word[:], p.take(width))
	n := binary.LittleEndian.Uint64(word[:])
	switch {
	case n > uint64(len(p.data)-p.pos):
		p.fail("cut short")
		return 0
	case countSize(n) != 1+width:
		p.fail("a padded length")
		return 0
	}
	return int(n)
}

func (p *parser) tx(tx *Tx) {
	start := p.pos
	p.take(4)
	segwit := p.pos < len(p.data) && p.data[p.pos] == 0
	if segwit && p.take(2)[1] != 1 {
		p.fail("an unknown transaction flag")
	}
	bodyStart := p.pos

	first := len(p.inputs)
	for n := p.count(); n > 0 && p.err == nil; n-- {
		out := p.take(36)
		p.inputs = append(p.inputs, OutPoint{TxID(out[:32]), OutIndex(binary.LittleEndian.Uint32(out[32:]))})
		p.take(p.count() + 4) // script and sequence
	}
	tx.Inputs = p.inputs[first:]

	first = len(p.outputs)
	for n := p.count(); n > 0 && p.err == nil; n-- {
		value := Amount(binary.LittleEndian.Uint64(p.take(8)))
		p.outputs = append(p.outputs, Output{value, p.take(p.count())})
	}
	tx.Outputs = p.outputs[first:]
	bodyEnd := p.pos

	if segwit {
		p.skipWitnesses(len(tx.Inputs))
	}
	lockTime := p.take(4)
	if p.err != nil {
		return
	}
	tx.Raw = p.data[start:p.pos:p.pos]
	base := tx.Raw
	if segwit {
		p.stripped = append(append(append(p.stripped[:0], base[:4]...), p.data[bodyStart:bodyEnd]...), lockTime...)
		base = p.stripped
	}
	tx.ID, tx.BaseSize = doubleSHA(base), len(base)
}

func (p *parser) skipWitnesses(inputs int) {
	found := false
	for range inputs {
		for n := p.count(); n > 0 && p.err == nil; n-- {
			p.take(p.count())
			found = true
		}
	}
	if !found {
		p.fail("a witness flag without witness data")
	}
}
