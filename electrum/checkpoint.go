package electrum

import (
	"slices"
	"sync"

	"electrod/internal/chain"
	"electrod/store"
)

const (
	chunkDepth   = 9
	chunkHeaders = 1 << chunkDepth
)

// checkpointCache keeps the merkle root of each full chunk of block hashes, so
// that a cp_height proof hashes two chunks and the roots, not every header.
type checkpointCache struct {
	mu    sync.Mutex
	roots []chain.MerkleHash
	last  []chain.BlockHash // each chunk's last block, which vouches for all before it
}

// prove links the block at height to the root of all block hashes up to checkpoint.
func (c *checkpointCache) prove(snap *store.Snapshot, height, checkpoint chain.Height) (branch []chain.MerkleHash, root chain.MerkleHash, err error) {
	own, _, err := chunkTree(snap, int(height)/chunkHeaders, checkpoint)
	if err != nil {
		return nil, root, err
	}
	full := int(checkpoint) / chunkHeaders
	if full == 0 {
		return own.Branch(int(height)), own.Root(), nil
	}
	roots, err := c.fullChunks(snap, full)
	if err != nil {
		return nil, root, err
	}
	final, _, err := chunkTree(snap, full, checkpoint)
	if err != nil {
		return nil, root, err
	}
	top := chain.NewMerkleTree(append(roots, final.Raise(chunkDepth).Root()))
	return append(own.Raise(chunkDepth).Branch(int(height)%chunkHeaders), top.Branch(int(height)/chunkHeaders)...), top.Root(), nil
}

// fullChunks returns the first count roots on snap's branch.
func (c *checkpointCache) fullChunks(snap *store.Snapshot, count int) ([]chain.MerkleHash, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n := min(count, len(c.roots)); n > 0; n-- {
		hash, err := snap.BlockHash(chain.Height(n*chunkHeaders - 1))
		if err != nil {
			return nil, err
		}
		if hash == c.last[n-1] {
			break
		}
		c.roots, c.last = c.roots[:n-1], c.last[:n-1]
	}
	for len(c.roots) < count {
		tree, last, err := chunkTree(snap, len(c.roots), snap.Tip().Height)
		if err != nil {
			return nil, err
		}
		c.roots, c.last = append(c.roots, tree.Root()), append(c.last, last)
	}
	return slices.Clone(c.roots[:count]), nil
}

// chunkTree hashes a chunk's blocks, up to height end at most.
func chunkTree(snap *store.Snapshot, chunk int, end chain.Height) (tree chain.MerkleTree, last chain.BlockHash, err error) {
	first := chain.Height(chunk * chunkHeaders)
	headers, err := snap.Headers(first, min(chunkHeaders, int(end-first)+1))
	if err != nil {
		return nil, last, err
	}
	leaves := make([]chain.MerkleHash, len(headers))
	for i := range headers {
		last = headers[i].Hash()
		leaves[i] = chain.MerkleHash(last)
	}
	return chain.NewMerkleTree(leaves), last, nil
}
