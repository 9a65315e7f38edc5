package chain

func hashPair(left, right *MerkleHash) MerkleHash {
	var pair [64]byte
	copy(pair[:32], left[:])
	copy(pair[32:], right[:])
	return doubleSHA(pair[:])
}

// ascend overwrites a tree level with the one above it. It reports whether two
// siblings were equal, by which a list with repeated transactions can share a
// root with the true one (CVE-2012-2459).
func ascend(level []MerkleHash) (above []MerkleHash, repeated bool) {
	for i := 0; i < len(level); i += 2 {
		right := min(i+1, len(level)-1)
		repeated = repeated || (right != i && level[i] == level[right])
		level[i/2] = hashPair(&level[i], &level[right])
	}
	return level[:(len(level)+1)/2], repeated
}

// reduce consumes level and returns its root.
func reduce(level []MerkleHash) (root MerkleHash, repeated bool) {
	for len(level) > 1 {
		var r bool
		level, r = ascend(level)
		repeated = repeated || r
	}
	return level[0], repeated
}

// MerkleTree holds every level of a tree, leaves first, so that a proof costs no hashing.
type MerkleTree [][]MerkleHash

// NewMerkleTree builds the tree over at least one leaf, and keeps leaves.
func NewMerkleTree(leaves []MerkleHash) MerkleTree {
	tree := MerkleTree{leaves}
	var scratch []MerkleHash
	scratch = append(scratch, leaves...)
	for len(scratch) > 1 {
		scratch, _ = ascend(scratch)
		tree = append(tree, append([]MerkleHash(nil), scratch...))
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
		t = append(t, []MerkleHash{hashPair(&root, &root)})
	}
	return t
}
