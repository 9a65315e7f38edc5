package chain

import (
	"sync"

	"electrod/internal/lanes"
)

// ascend fills the level of a tree above another. An odd last node pairs with itself.
func ascend(hasher *lanes.Batch, level, above []MerkleHash) {
	hasher.Twice = true
	for i := range above {
		right := min(2*i+1, len(level)-1)
		hasher.AddPair((*[32]byte)(&above[i]), (*[32]byte)(&level[2*i]), (*[32]byte)(&level[right]))
	}
	hasher.Flush()
}

// hasEqualSiblings finds the way in which a list with repeated transactions can share a root
// with the true one (CVE-2012-2459).
func hasEqualSiblings(level []MerkleHash) bool {
	for i := 1; i < len(level); i += 2 {
		if level[i-1] == level[i] {
			return true
		}
	}
	return false
}

var treeHashers = sync.Pool{New: func() any { return new(lanes.Batch) }}

// MerkleTree holds every level of a tree, leaves first, so that a proof costs no hashing.
type MerkleTree [][]MerkleHash

// NewMerkleTree builds the tree over at least one leaf, and keeps leaves.
func NewMerkleTree(leaves []MerkleHash) MerkleTree {
	tree := MerkleTree{leaves}
	hasher := treeHashers.Get().(*lanes.Batch)
	defer treeHashers.Put(hasher)
	level := leaves
	for len(level) > 1 {
		above := make([]MerkleHash, (len(level)+1)/2)
		ascend(hasher, level, above)
		tree = append(tree, above)
		level = above
	}
	return tree
}

// Root is the top of the tree.
func (t MerkleTree) Root() MerkleHash { return t[len(t)-1][0] }

// Branch lists the hashes that pair with leaf pos on the way up, deepest first.
func (t MerkleTree) Branch(pos int) []MerkleHash {
	branch := make([]MerkleHash, 0, len(t)-1)
	for _, level := range t[:len(t)-1] {
		branch = append(branch, level[min(pos^1, len(level)-1)])
		pos /= 2
	}
	return branch
}

// Raise extends the tree to a depth, as happens to the last, incomplete subtree of a larger one.
func (t MerkleTree) Raise(depth int) MerkleTree {
	for len(t) <= depth {
		root := t.Root()
		t = append(t, []MerkleHash{doubleSHA(root[:], root[:])})
	}
	return t
}

// Partial is BIP 37's proof of one leaf: the hashes and the flags that a walk from the root meets.
func (t MerkleTree) Partial(pos int) (hashes []MerkleHash, flags []byte) {
	visited := 0
	var walk func(level, i int)
	walk = func(level, i int) {
		if visited%8 == 0 {
			flags = append(flags, 0)
		}
		above := pos>>level == i
		if above {
			flags[visited/8] |= 1 << (visited % 8)
		}
		visited++
		if level == 0 || !above {
			hashes = append(hashes, t[level][i])
			return
		}
		for child := 2 * i; child < min(2*i+2, len(t[level-1])); child++ {
			walk(level-1, child)
		}
	}
	walk(len(t)-1, 0)
	return hashes, flags
}
