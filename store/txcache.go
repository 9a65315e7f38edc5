package store

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync/atomic"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/store/internal/page"
)

// txCache keeps what runs hold in Go's heap. A history needs one run for nearly every entry,
// and a read through cgo costs fifty times what a hit here does. The cache is direct-mapped:
// a new item overwrites whatever is in its slot.
//
// Whole runs serve a chain that fits. On mainnet a wallet needs one transaction of each run, but
// needs it three times: for its status, its history and its bytes. So those are kept singly too.
type txCache struct {
	runs    []atomic.Pointer[cachedRun]
	singles []atomic.Pointer[cachedTx]
	hints   []atomic.Uint64 // a transaction's number in the low 40 bits, and a fingerprint of its txid above
}

// cacheKey names a transaction number in one of its uses, since a rollback gives numbers to other transactions.
type cacheKey struct {
	num   chain.TxNum
	epoch int // the count of rollbacks when the number was last freed; 0 if it never was
}

// freedRange says that a rollback freed the numbers from first on.
type freedRange struct {
	first chain.TxNum
	epoch int
}

// noteRollback records that the numbers from first on are free again. Lower ones keep what is cached of them.
func (c *contents) noteRollback(first chain.TxNum) {
	c.rollbacks++
	lower := sort.Search(len(c.freed), func(i int) bool { return c.freed[i].first >= first })
	c.freed = append(slices.Clip(c.freed[:lower]), freedRange{first, c.rollbacks})
}

func (c *contents) cacheKey(num chain.TxNum) cacheKey {
	above := sort.Search(len(c.freed), func(i int) bool { return c.freed[i].first > num })
	if above == 0 {
		return cacheKey{num: num}
	}
	return cacheKey{num, c.freed[above-1].epoch}
}

type cachedRun struct {
	cacheKey
	run
}

type cachedTx struct {
	cacheKey
	chain.TxLocation
}

func newTxCache(memory size.Bytes) txCache {
	const (
		runCost        = txsPerRun*(txidSize+2) + 160
		hintsPerSingle = 4
		singleCost     = 96 + 8 + 8*hintsPerSingle
	)
	forSingles := min(memory/4, 8*size.MiB)
	singles := max(1, int(forSingles)/singleCost)
	return txCache{
		runs:    make([]atomic.Pointer[cachedRun], max(1, int(memory-forSingles)/runCost)),
		singles: make([]atomic.Pointer[cachedTx], singles),
		hints:   make([]atomic.Uint64, hintsPerSingle*singles),
	}
}

// runSlot gives runs of nearby blocks different slots, even if they are short.
func (c *txCache) runSlot(place runPlace) *atomic.Pointer[cachedRun] {
	return &c.runs[(uint64(place.first/txsPerRun)+uint64(place.height))%uint64(len(c.runs))]
}

// run gives nil for one that is not here.
func (c *txCache) run(place runPlace, key cacheKey) *run {
	found := c.runSlot(place).Load()
	if found == nil || found.cacheKey != key {
		return nil
	}
	return &found.run
}

// putRun keeps a copy, and gives that.
func (c *txCache) putRun(r *run, key cacheKey) *run {
	kept := &cachedRun{key, *r}
	kept.txids = slices.Clone(r.txids) // apart, since a full run's are a size that Go allocates without waste
	kept.sizes = slices.Clone(r.sizes)
	c.runSlot(r.runPlace).Store(kept)
	return &kept.run
}

func (c *txCache) singleSlot(num chain.TxNum) *atomic.Pointer[cachedTx] {
	const scatter = 0x9e3779b97f4a7c15
	return &c.singles[(uint64(num)*scatter>>32)%uint64(len(c.singles))]
}

// single gives nil for a transaction that is not here.
func (c *txCache) single(key cacheKey) *chain.TxLocation {
	found := c.singleSlot(key.num).Load()
	if found == nil || found.cacheKey != key {
		return nil
	}
	return &found.TxLocation
}

// mostSinglesOfRun is how many transactions of one run a history may keep singly. More would cost
// nearly as much memory as the run, and one read brings them all back.
const mostSinglesOfRun = 32

func (c *txCache) putSingle(key cacheKey, loc chain.TxLocation) {
	c.singleSlot(key.num).Store(&cachedTx{key, loc})
}

const hintNumMask = 1<<(8*page.NumSize) - 1

func (c *txCache) hintSlot(id *chain.TxID) (slot *atomic.Uint64, mark uint64) {
	slot = &c.hints[binary.LittleEndian.Uint64(id[:])%uint64(len(c.hints))]
	return slot, binary.LittleEndian.Uint64(id[8:]) &^ hintNumMask
}

func (c *txCache) putHint(id *chain.TxID, num chain.TxNum) {
	slot, mark := c.hintSlot(id)
	slot.Store(mark | uint64(num))
}

// hint is a guess at a transaction's number, or 0.
func (c *txCache) hint(id *chain.TxID) chain.TxNum {
	slot, mark := c.hintSlot(id)
	hint := slot.Load()
	if hint&^hintNumMask != mark {
		return 0
	}
	return chain.TxNum(hint & hintNumMask)
}
