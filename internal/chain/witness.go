package chain

import (
	"bytes"
	"fmt"
	"slices"
)

// commitmentPrefix starts the coinbase output that commits to a block's witnesses: OP_RETURN, a push of 36 bytes,
// and BIP 141's tag.
var commitmentPrefix = []byte{0x6a, 0x24, 0xaa, 0x21, 0xa9, 0xed}

// CheckWitnesses checks a parsed block's witness data, which its txids and its merkle root do not cover.
// Like Parse, it writes to the block's scratch space.
func (b *Block) CheckWitnesses() error {
	// Before segwit took effect, a coinbase could hold what looks like a commitment without being bound by it.
	if !slices.ContainsFunc(b.Txs, func(tx Tx) bool { return tx.HasWitness() }) {
		return nil
	}
	commitment, nonce, ok := witnessCommitment(&b.Txs[0])
	if !ok {
		return fmt.Errorf("%w: it has witnesses, and its coinbase does not commit to them", ErrMalformed)
	}
	leaves := b.leaves()
	leaves[0] = MerkleHash{} // for the coinbase
	for i := 1; i < len(leaves); i++ {
		if b.Txs[i].HasWitness() {
			b.hasher.Add((*[32]byte)(&leaves[i]), b.Txs[i].Raw)
		}
	}
	b.hasher.Flush()
	root, _ := b.reduce(leaves) // Parse has refused repeated transactions
	if doubleSHA(root[:], nonce) != commitment {
		return fmt.Errorf("%w: the witnesses do not match the coinbase's commitment", ErrMalformed)
	}
	return nil
}

// HasWitness reports whether the transaction has bytes that its txid does not cover.
func (t *Tx) HasWitness() bool { return t.BaseSize != len(t.Raw) }

// witnessCommitment reads a coinbase's last commitment, and its witness, which must be one item of 32 bytes.
func witnessCommitment(coinbase *Tx) (commitment [32]byte, nonce []byte, ok bool) {
	const flagSize, lockTimeSize = 2, 4
	if !coinbase.HasWitness() {
		return commitment, nil, false
	}
	witness := coinbase.Raw[coinbase.BaseSize+flagSize-lockTimeSize : len(coinbase.Raw)-lockTimeSize]
	nonce, ok = bytes.CutPrefix(witness, []byte{1, 32})
	if !ok || len(nonce) != 32 {
		return commitment, nil, false
	}
	for _, out := range slices.Backward(coinbase.Outputs) {
		rest, tagged := bytes.CutPrefix(out.Script, commitmentPrefix)
		if tagged && len(rest) >= len(commitment) {
			return [32]byte(rest), nonce, true
		}
	}
	return commitment, nil, false
}
