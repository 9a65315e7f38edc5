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
	atOnce := callsPerClient
	if f.client.LastFeatures().PruneMode {
		atOnce = fetchesAtOnce
	}
	return sideBySide(ctx, slices.Collect(maps.Values(byBlock)), atOnce, f.fromOneBlock)
}

func (f *TxFetcher) fromOneBlock(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	hash := locations[0].Block
	block, err := f.fromAnyNode(ctx, hash)
	if FaultOf(err) == Pruned {
		keep := func(block []byte) {
			txs, _ := cutTxs(block, locations) // the caller meets the same error
			f.keep(locations, txs)
		}
		block, err = f.fromPeers(ctx, hash, err, keep)
		if err != nil {
			return nil, err
		}
		return cutTxs(block, locations)
	}
	if err != nil {
		return nil, err
	}
	txs, err := cutTxs(block, locations)
	if f.isWorthKeeping(ctx) {
		f.keep(locations, txs)
	}
	return txs, err
}

// Block gets a block that wallets may be served from. Its bytes are shared, and must not be changed.
func (f *TxFetcher) Block(ctx context.Context, hash chain.BlockHash) ([]byte, error) {
	if cached := f.blocks.get(hash); cached != nil {
		return cached, nil
	}
	block, err := f.fromAnyNode(ctx, hash)
	if FaultOf(err) == Pruned {
		return f.fromPeers(ctx, hash, err, func([]byte) {})
	}
	return block, err
}

// fromAnyNode asks the node in use, and the others if that has pruned the block.
func (f *TxFetcher) fromAnyNode(ctx context.Context, hash chain.BlockHash) ([]byte, error) {
	block, refusal := f.fromNode(ctx, f.client, hash)
	if FaultOf(refusal) != Pruned {
		return block, refusal
	}
	for _, spare := range f.client.spares() {
		block, err := f.fromNode(ctx, spare, hash)
		if err == nil {
			return block, nil
		}
	}
	return nil, refusal
}

func (f *TxFetcher) fromNode(ctx context.Context, c *Client, hash chain.BlockHash) ([]byte, error) {
	return InTurn(ctx, c, func(ctx context.Context) ([]byte, error) {
		return f.blocks.load(c.URL(), hash, func(into *chain.Block) error { return c.CheckedBlock(ctx, hash, into) })
	})
}

// cutTxs takes a block that has passed every check, so a failure is not its source's fault.
func cutTxs(block []byte, locations []chain.TxLocation) (Txs, error) {
	txs := Txs{}
	for _, at := range locations {
		tx := cutTx(block, at)
		if tx == nil {
			return txs, fmt.Errorf("%w: block %s has another transaction at byte %d", ErrMisplaced, at.Block, at.Offset)
		}
		txs[at.ID] = tx
	}
	return txs, nil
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

// parsedBlocks lend the memory for checking a block, which is about as much as the block's own.
var parsedBlocks = sync.Pool{New: func() any { return new(chain.Block) }}

// load gets a block by fetch, unless somebody else just has, or is doing so from the same source.
func (c *blockCache) load(source string, hash chain.BlockHash, fetch func(into *chain.Block) error) ([]byte, error) {
	raw, err, _ := c.loading.Do(source+string(hash[:]), func() (any, error) {
		if cached := c.get(hash); cached != nil {
			return cached, nil
		}
		block := parsedBlocks.Get().(*chain.Block)
		defer parsedBlocks.Put(block)
		block.Raw = nil // the cache has the last one's
		if err := fetch(block); err != nil {
			return nil, err
		}
		c.add(hash, block.Raw)
		return block.Raw, nil
	})
	if err != nil {
		return nil, err
	}
	return raw.([]byte), nil
}

func (c *blockCache) add(hash chain.BlockHash, block []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.blocks.Contains(hash) {
		return
	}
	c.blocks.Add(hash, block)
	c.room -= cachedSize(block)
	for c.room < 0 && c.blocks.Len() > 1 {
		_, oldest, _ := c.blocks.RemoveOldest()
		c.room += cachedSize(oldest)
	}
}
