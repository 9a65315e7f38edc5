package node

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"electrod/internal/chain"
	"electrod/internal/size"
)

func (f *TxFetcher) fromCachedBlocks(_ context.Context, locations []chain.TxLocation) (Txs, error) {
	txs := Txs{}
	for _, at := range locations {
		if tx := cutTx(f.blocks.get(at.Block), at); tx != nil {
			txs[at.ID] = tx
		}
	}
	return txs, nil
}

// fromWholeBlocks fetches each block once.
func (f *TxFetcher) fromWholeBlocks(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	byBlock := map[chain.BlockHash][]chain.TxLocation{}
	for _, at := range locations {
		byBlock[at.Block] = append(byBlock[at.Block], at)
	}
	return sideBySide(ctx, slices.Collect(maps.Values(byBlock)), callsPerClient, f.fromOneBlock)
}

func (f *TxFetcher) fromOneBlock(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	hash := locations[0].Block
	block, err := InTurn(ctx, f.client, func(ctx context.Context) ([]byte, error) { return f.download(ctx, hash) })
	if err != nil {
		return nil, err
	}
	txs := Txs{}
	for _, at := range locations {
		tx := cutTx(block, at)
		if tx == nil { // the block has passed every check, so it is not the node's fault
			return txs, fmt.Errorf("%w: block %s has another transaction at byte %d", ErrMisplaced, hash, at.Offset)
		}
		txs[at.ID] = tx
	}
	return txs, nil
}

// download gets a block that wallets may be served from, unless somebody else just has, or is doing so.
func (f *TxFetcher) download(ctx context.Context, hash chain.BlockHash) ([]byte, error) {
	raw, err, _ := f.blocks.loading.Do(string(hash[:]), func() (any, error) {
		if cached := f.blocks.get(hash); cached != nil {
			return cached, nil
		}
		var block chain.Block
		if err := f.client.CheckedBlock(ctx, hash, &block); err != nil {
			return nil, err
		}
		f.blocks.add(hash, block.Raw)
		return block.Raw, nil
	})
	if err != nil {
		return nil, err
	}
	return raw.([]byte), nil
}

// cutTx copies a transaction out of its block. It is nil if it is not there.
func cutTx(block []byte, at chain.TxLocation) *chain.Tx {
	end := at.Offset + at.Size
	if end > len(block) {
		return nil
	}
	return txAt(at, bytes.Clone(block[at.Offset:end]))
}

// blockCache keeps the blocks that were used last, up to a size in bytes. It always has room for one.
type blockCache struct {
	loading singleflight.Group

	mu     sync.Mutex
	blocks *simplelru.LRU[chain.BlockHash, []byte]
	room   size.Bytes
}

func newBlockCache(capacity size.Bytes) *blockCache {
	blocks, _ := simplelru.NewLRU[chain.BlockHash, []byte](math.MaxInt, nil) // fails only for a size of 0
	return &blockCache{blocks: blocks, room: capacity}
}

func cachedSize(block []byte) size.Bytes {
	const bookkeeping = 200
	return size.Bytes(cap(block) + bookkeeping)
}

func (c *blockCache) get(hash chain.BlockHash) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	block, _ := c.blocks.Get(hash)
	return block
}

// add takes a block that is not in the cache.
func (c *blockCache) add(hash chain.BlockHash, block []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blocks.Add(hash, block)
	c.room -= cachedSize(block)
	for c.room < 0 && c.blocks.Len() > 1 {
		_, oldest, _ := c.blocks.RemoveOldest()
		c.room += cachedSize(oldest)
	}
}
