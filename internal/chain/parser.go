package chain

import (
	"encoding/binary"
	"fmt"
)

// parser is a cursor that remembers its first error; after one, reads give zeros.
type parser struct {
	data []byte
	pos  int
	err  error

	// Transactions slice these. Growth leaves earlier slices on the old array, still valid.
	inputs  []OutPoint
	outputs []Output
}

func (p *parser) reset(data []byte) {
	*p = parser{data: data, inputs: p.inputs[:0], outputs: p.outputs[:0]}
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

// tx reads all of a transaction but its ID.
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
	p.take(4) // the lock time
	tx.Raw = p.data[start:p.pos:p.pos]
	tx.BaseSize = 4 + bodyEnd - bodyStart + 4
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
