package fetch

import (
	"fmt"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// blockKey keeps strangers from the blocks that were fetched for trusted clients, which would show which those are.
type blockKey struct {
	hash    chain.BlockHash
	trusted bool
}

// blockCache keeps the blocks that were used last, up to a size in bytes. It always has room for one.
type blockCache struct {
	loading singleflight.Group

	mu     sync.Mutex
	blocks *simplelru.LRU[blockKey, []byte]
	room   size.Bytes
}

func newBlockCache(capacity size.Bytes) *blockCache {
	blocks, _ := simplelru.NewLRU[blockKey, []byte](math.MaxInt, nil) // fails only for a size of 0
	return &blockCache{blocks: blocks, room: capacity}
}

func cachedSize(block []byte) size.Bytes {
	const bookkeeping = 200
	return size.Bytes(cap(block) + bookkeeping)
}

func (c *blockCache) get(key blockKey) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	block, _ := c.blocks.Get(key)
	return block
}

// parsedBlocks lend the memory for checking a block, which is about as much as the block's own.
var parsedBlocks = sync.Pool{New: func() any { return new(chain.Block) }}

// load gets a block by fetch, unless somebody else just has, or is doing so from the same source.
func (c *blockCache) load(source string, key blockKey, fetch func(into *chain.Block) error) ([]byte, error) {
	raw, err, _ := c.loading.Do(fmt.Sprint(source, key), func() (any, error) {
		if cached := c.get(key); cached != nil {
			return cached, nil
		}
		block := parsedBlocks.Get().(*chain.Block)
		defer parsedBlocks.Put(block)
		block.Raw = nil // the cache has the last one's
		if err := fetch(block); err != nil {
			return nil, err
		}
		c.add(key, block.Raw)
		return block.Raw, nil
	})
	if err != nil {
		return nil, err
	}
	return raw.([]byte), nil
}

func (c *blockCache) add(key blockKey, block []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.blocks.Contains(key) {
		return
	}
	c.blocks.Add(key, block)
	c.room -= cachedSize(block)
	for c.room < 0 && c.blocks.Len() > 1 {
		_, oldest, _ := c.blocks.RemoveOldest()
		c.room += cachedSize(oldest)
	}
}
