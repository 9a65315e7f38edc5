package chain

import (
	"encoding/binary"
	"fmt"
)

// parser is a cursor that has failed once it is beyond the end of its data. From then on, reads give zeros.
type parser struct {
	data []byte
	pos  int
	err  error // why it failed, unless it simply ran out

	// Transactions slice these. Growth leaves earlier slices on the old array, still valid.
	inputs  []OutPoint
	outputs []Output
}

func (p *parser) reset(data []byte) {
	*p = parser{data: data, inputs: p.inputs[:0], outputs: p.outputs[:0]}
}

func (p *parser) ok() bool { return p.pos <= len(p.data) }

func (p *parser) fail(why string) {
	if p.ok() {
		p.err = fmt.Errorf("%w: %s at byte %d of %d", ErrMalformed, why, p.pos, len(p.data))
		p.runOut()
	}
}

func (p *parser) runOut() { p.pos = len(p.data) + 1 }

func (p *parser) finish() error {
	if p.pos < len(p.data) {
		p.fail("extra bytes")
	}
	if !p.ok() && p.err == nil {
		return fmt.Errorf("%w: cut short after %d bytes", ErrMalformed, len(p.data))
	}
	return p.err
}

var zeros [HeaderSize]byte

func (p *parser) skip(n int) { p.pos += n }

func (p *parser) take(n int) []byte {
	p.skip(n)
	if !p.ok() {
		return zeros[:]
	}
	return p.data[p.pos-n : p.pos : p.pos]
}

// count reads a CompactSize that counts bytes or items still to come.
func (p *parser) count() int {
	if uint(p.pos) >= uint(len(p.data)) || p.data[p.pos] >= 0xfd {
		return p.longCount()
	}
	n := p.data[p.pos]
	p.pos++
	return int(n)
}

func (p *parser) longCount() int {
	first := p.take(1)[0]
	if !p.ok() {
		return 0
	}
	width := 2 << (first - 0xfd)
	var word [8]byte
	copy(word[:], p.take(width))
	n := binary.LittleEndian.Uint64(word[:])
	switch {
	case !p.ok() || n > uint64(len(p.data)-p.pos):
		p.runOut()
		return 0
	case countSize(n) != 1+width:
		p.fail("a padded length")
		return 0
	}
	return int(n)
}

// tx reads all of a transaction but its ID.
func (p *parser) tx(tx *Tx) {
	const versionSize, lockTimeSize = 4, 4
	start := p.pos
	p.skip(versionSize)
	segwit := p.pos < len(p.data) && p.data[p.pos] == 0
	if segwit && p.take(2)[1] != 1 {
		p.fail("an unknown transaction flag")
	}
	bodyStart := p.pos
	tx.Inputs = p.readInputs()
	tx.Outputs = p.readOutputs()
	tx.BaseSize = versionSize + p.pos - bodyStart + lockTimeSize
	if segwit {
		p.skipWitnesses(len(tx.Inputs))
	}
	p.skip(lockTimeSize)
	if p.ok() {
		tx.Raw = p.data[start:p.pos:p.pos]
	}
}

func (p *parser) readInputs() []OutPoint {
	const sequenceSize = 4
	inputs := p.inputs
	first := len(inputs)
	for n := p.count(); n > 0 && p.ok(); n-- {
		raw := (*[36]byte)(p.take(36))
		// Filled in place: a struct that is built first is copied twice.
		inputs = append(inputs, OutPoint{})
		in := &inputs[len(inputs)-1]
		in.TxID = TxID(raw[:32])
		in.Index = OutIndex(binary.LittleEndian.Uint32(raw[32:]))
		scriptSize := p.count()
		p.skip(scriptSize + sequenceSize)
	}
	p.inputs = inputs
	return inputs[first:]
}

func (p *parser) readOutputs() []Output {
	outputs := p.outputs
	first := len(outputs)
	for n := p.count(); n > 0 && p.ok(); n-- {
		value := Amount(binary.LittleEndian.Uint64(p.take(8)))
		script := p.take(p.count())
		outputs = append(outputs, Output{value, script})
	}
	p.outputs = outputs
	return outputs[first:]
}

func (p *parser) skipWitnesses(inputs int) {
	found := false
	for range inputs {
		for n := p.count(); n > 0 && p.ok(); n-- {
			itemSize := p.count()
			p.skip(itemSize)
			found = true
		}
	}
	if !found {
		p.fail("a witness flag without witness data")
	}
}
