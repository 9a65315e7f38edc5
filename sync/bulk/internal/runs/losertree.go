package runs

import (
	"math"
	"math/bits"
)

// contender is the next key of one source, and the place of its record. Places break ties.
type contender struct {
	Key
	place uint64
}

// ended stands for a source that has no more keys. It loses to any that has.
var ended = contender{Key{math.MaxUint64, math.MaxUint64}, math.MaxUint64}

// beats gives all ones if c comes first, and otherwise 0.
func (c contender) beats(o contender) uint64 {
	_, borrow := bits.Sub64(c.place, o.place, 0)
	_, borrow = bits.Sub64(c.Lo, o.Lo, borrow)
	_, borrow = bits.Sub64(c.Hi, o.Hi, borrow)
	return -borrow
}

// loserTree is a knockout tournament between sources (Knuth, volume 3, section 5.4.1). Node i holds the
// loser of the match between the winners below it, at 2i and 2i+1, and source s enters at the imaginary
// node len(tree)+s. A new key costs one comparison for each level, where a heap needs two.
type loserTree []contender

// newLoserTree takes the first key of each source. There must be at least one source.
func newLoserTree(firsts []contender) (tree loserTree, winner contender) {
	tree = make(loserTree, len(firsts))
	var play func(node int) contender
	play = func(node int) contender {
		if node >= len(tree) {
			return firsts[node-len(tree)]
		}
		winner := play(2 * node)
		loser := play(2*node + 1)
		if loser.beats(winner) != 0 {
			winner, loser = loser, winner
		}
		tree[node] = loser
		return winner
	}
	return tree, play(1)
}

// replace enters the next key of the last winner's source, and returns the new winner's place.
func (t loserTree) replace(source uint64, next contender) (place uint64) {
	for node := (source + uint64(len(t))) / 2; node > 0; node /= 2 {
		// The processor would guess half of these matches wrong, so masks do the swap.
		held := &t[node]
		swap := held.beats(next)
		hi := (held.Hi ^ next.Hi) & swap
		lo := (held.Lo ^ next.Lo) & swap
		place := (held.place ^ next.place) & swap
		held.Hi ^= hi
		held.Lo ^= lo
		held.place ^= place
		next.Hi ^= hi
		next.Lo ^= lo
		next.place ^= place
	}
	return next.place
}
