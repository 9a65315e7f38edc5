package query

import (
	"slices"
	"sync"

	"electrod/internal/chain"
	"electrod/store"
)

// Block hashes are taken in chunks, so that a proof hashes two chunks and the roots of the others, not every header.
const (
	chunkDepth   = 9
	chunkHeaders = 1 << chunkDepth
)

// HeaderProof links a block's hash to the merkle root of all block hashes up to a later one.
type HeaderProof struct {
	Branch []chain.MerkleHash
	Root   chain.MerkleHash
}

// HeaderProof proves the block at height among the blocks up to last, which Electrum calls cp_height.
func (b Blocks) HeaderProof(height, last chain.Height) (HeaderProof, error) {
	tip := b.view.Tip().Height
	if height > last || last > tip {
		const format = "cp_height must be between the header's height, %d, and the tip's, %d"
		return HeaderProof{}, Errorf(NotFound, format, height, tip)
	}
	snap := b.view.pinned.Chain
	ownChunk := int(height) / chunkHeaders
	lastChunk := int(last) / chunkHeaders
	own, err := chunkTree(snap, ownChunk, last)
	if err != nil {
		return HeaderProof{}, err
	}
	if lastChunk == 0 {
		return HeaderProof{own.Branch(int(height)), own.Root()}, nil
	}
	roots, err := b.view.service.chunkRoots.first(snap, lastChunk)
	if err != nil {
		return HeaderProof{}, err
	}
	final, err := chunkTree(snap, lastChunk, last)
	if err != nil {
		return HeaderProof{}, err
	}
	roots = append(roots, final.Raise(chunkDepth).Root())
	top := chain.NewMerkleTree(roots)
	inChunk := own.Raise(chunkDepth).Branch(int(height) % chunkHeaders)
	return HeaderProof{append(inChunk, top.Branch(ownChunk)...), top.Root()}, nil
}

// chunkRoots keeps the merkle root of each full chunk.
type chunkRoots struct {
	mu    sync.Mutex
	roots []chain.MerkleHash
	ends  []chain.BlockHash // each chunk's last block, which vouches for all before it
}

// first returns the first count roots on snap's branch.
func (c *chunkRoots) first(snap *store.Snapshot, count int) ([]chain.MerkleHash, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Forget the chunks of another branch.
	for chunk := min(count, len(c.roots)) - 1; chunk >= 0; chunk-- {
		end, err := snap.BlockHash(chain.Height((chunk+1)*chunkHeaders - 1))
		if err != nil {
			return nil, err
		}
		if end == c.ends[chunk] {
			break
		}
		c.roots = c.roots[:chunk]
		c.ends = c.ends[:chunk]
	}
	for len(c.roots) < count {
		tree, err := chunkTree(snap, len(c.roots), snap.Tip().Height)
		if err != nil {
			return nil, err
		}
		leaves := tree[0]
		c.roots = append(c.roots, tree.Root())
		c.ends = append(c.ends, chain.BlockHash(leaves[chunkHeaders-1]))
	}
	return slices.Clone(c.roots[:count]), nil
}

// chunkTree hashes a chunk's blocks, up to height last at most.
func chunkTree(snap *store.Snapshot, chunk int, last chain.Height) (chain.MerkleTree, error) {
	first := chain.Height(chunk * chunkHeaders)
	headers, err := snap.Headers(first, min(chunkHeaders, int(last-first)+1))
	if err != nil {
		return nil, err
	}
	leaves := make([]chain.MerkleHash, len(headers))
	for i := range headers {
		leaves[i] = chain.MerkleHash(headers[i].Hash())
	}
	return chain.NewMerkleTree(leaves), nil
}
