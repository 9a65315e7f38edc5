package chain

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// commitmentPrefix starts the coinbase output that commits to a block's witnesses: OP_RETURN, a push of 36 bytes,
// and BIP 141's tag.
var commitmentPrefix = []byte{0x6a, 0x24, 0xaa, 0x21, 0xa9, 0xed}

// CheckWitnesses checks a parsed block's witness data, which its txids and its merkle root do not cover.
// Like Parse, it writes to the block's scratch space.
func (b *Block) CheckWitnesses() error {
	// Before segwit took effect, a coinbase could hold what looks like a commitment without being bound by it.
	if !b.hasWitness() {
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

// CheckFromStranger checks what a dishonest sender could change without changing the block's hash, given whether
// segwit is in force at its height. Sizes are stored, so a stripped or padded block would be wrong for good.
func (b *Block) CheckFromStranger(segwit bool) error {
	// The inner nodes of a Merkle tree can pass for transactions of 64 bytes, but not for a coinbase.
	first, err := ParseTx(b.Txs[0].Raw)
	if err != nil || len(first.Inputs) != 1 || first.Inputs[0] != (OutPoint{Index: math.MaxUint32}) {
		return fmt.Errorf("%w: it does not start with a coinbase", ErrMalformed)
	}
	witnessed := b.hasWitness()
	_, committed := lastCommitment(first)
	switch {
	case witnessed && !segwit:
		return fmt.Errorf("%w: it has witnesses, and is from before segwit", ErrMalformed)
	case segwit && committed && !witnessed:
		return fmt.Errorf("%w: its witnesses have been stripped", ErrMalformed)
	}
	return b.CheckWitnesses()
}

func (b *Block) hasWitness() bool {
	return slices.ContainsFunc(b.Txs, func(tx Tx) bool { return tx.HasWitness() })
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
	commitment, ok = lastCommitment(coinbase)
	return commitment, nonce, ok
}

func lastCommitment(coinbase *Tx) (commitment [32]byte, found bool) {
	for _, out := range slices.Backward(coinbase.Outputs) {
		rest, tagged := bytes.CutPrefix(out.Script, commitmentPrefix)
		if tagged && len(rest) >= len(commitment) {
			return [32]byte(rest), true
		}
	}
	return commitment, false
}
