package query

import (
	"encoding/binary"
	"fmt"

	"electrod/internal/chain"
	"electrod/store"
)

// MerkleBranch proves that a transaction is at its position, from the index alone.
func (b Blocks) MerkleBranch(position TxPosition) ([]chain.MerkleHash, error) {
	tree, err := b.txTree(position.Height)
	if err != nil {
		return nil, err
	}
	return tree.Branch(position.Pos), nil
}

// MerkleBlock is the same proof as Core's gettxoutproof gives it.
func (b Blocks) MerkleBlock(position TxPosition) ([]byte, error) {
	tree, err := b.txTree(position.Height)
	if err != nil {
		return nil, err
	}
	header, err := b.view.Header(position.Height)
	if err != nil {
		return nil, err
	}
	hashes, flags := tree.Partial(position.Pos)
	proof := binary.LittleEndian.AppendUint32(header[:], uint32(len(tree[0])))
	proof = append(proof, byte(len(hashes))) // both counts are far below what takes a second byte
	for _, hash := range hashes {
		proof = append(proof, hash[:]...)
	}
	proof = append(proof, byte(len(flags)))
	return append(proof, flags...), nil
}

func (b Blocks) txTree(height chain.Height) (chain.MerkleTree, error) {
	header, err := b.view.Header(height)
	if err != nil {
		return nil, err
	}
	hash := header.Hash()
	if tree, ok := b.view.service.trees.Get(hash); ok {
		return tree, nil
	}
	// A wallet's proofs are worked out in parallel, and several may be in one block.
	tree, err, _ := b.view.service.growingTrees.Do(string(hash[:]), func() (any, error) {
		return b.growTree(height, header)
	})
	return tree.(chain.MerkleTree), err
}

func (b Blocks) growTree(height chain.Height, header chain.Header) (chain.MerkleTree, error) {
	ids, err := b.view.BlockTxIDs(height)
	if err != nil {
		return nil, err
	}
	leaves := make([]chain.MerkleHash, len(ids))
	for i, id := range ids {
		leaves[i] = chain.MerkleHash(id)
	}
	tree := chain.NewMerkleTree(leaves)
	if tree.Root() != header.MerkleRoot() {
		return nil, fmt.Errorf("%w: the txids of block %d do not match its header", store.ErrDamaged, height)
	}
	b.view.service.trees.Add(header.Hash(), tree)
	return tree, nil
}
