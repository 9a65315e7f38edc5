package store

import (
	"slices"
	"sync"

	"electrod/internal/shortid"
	"electrod/internal/size"
)

// absentCache remembers the scripts for which a table was read in vain. A script that gets past the
// filter units does so every time, and wallets ask for the same unused ones for months. A table never
// changes and whole IDs are kept, so it is never wrong. It is safe for concurrent use.
type absentCache struct {
	memory size.Bytes
	sets   func() []absentSet // made at the first lookup, so not during the first sync
	locks  [64]sync.Mutex     // each for every 64th set
}

// absentSet is one cache line, latest first.
type absentSet [4]shortid.Words

const absentSetSize size.Bytes = 64

func newAbsentCache(memory size.Bytes) *absentCache {
	makeSets := func() []absentSet { return make([]absentSet, memory/absentSetSize) }
	return &absentCache{memory: memory, sets: sync.OnceValue(makeSets)}
}

// has reports whether a script is known to be absent from a table.
func (c *absentCache) has(g generation, id shortid.Words) bool { return c.touch(g, id, false) }

func (c *absentCache) add(g generation, id shortid.Words) { c.touch(g, id, true) }

// touch makes an item the latest of its set, if it is there or is to be added.
func (c *absentCache) touch(g generation, id shortid.Words, add bool) (found bool) {
	sets := c.sets()
	if len(sets) == 0 {
		return false
	}
	item := shortid.Words{Hi: id.Hi, Lo: id.Lo | uint64(g)} // an ID leaves the low 40 bits free
	n := (id.Hi + uint64(g)) % uint64(len(sets))
	lock := &c.locks[n%uint64(len(c.locks))]
	lock.Lock()
	defer lock.Unlock()
	set := sets[n][:]
	place := slices.Index(set, item)
	found = place >= 0
	if !found && !add {
		return false
	}
	if !found {
		place = len(set) - 1
	}
	copy(set[1:], set[:place])
	set[0] = item
	return found
}
