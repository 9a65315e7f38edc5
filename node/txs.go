package node

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// TxFetcher gets confirmed transactions by the cheapest way the node offers:
// a byte range over REST, its txindex, or the whole block, which is cached.
type TxFetcher struct {
	client  *Client
	blocks  *lru.Cache[chain.BlockHash, []byte]
	loading singleflight.Group
}

// NewTxFetcher makes a fetcher whose cache stays within cacheSize.
func NewTxFetcher(c *Client, cacheSize size.Bytes) *TxFetcher {
	capacity := max(1, int(cacheSize/chain.MaxBlockSize))
	blocks, _ := lru.New[chain.BlockHash, []byte](capacity) // fails only for a capacity of 0
	return &TxFetcher{client: c, blocks: blocks}
}

// Tx fetches a transaction, also from a stale block, and checks it against its txid.
func (f *TxFetcher) Tx(ctx context.Context, loc chain.TxLocation) (*chain.Tx, error) {
	if block, ok := f.blocks.Get(loc.Block); ok {
		return f.slice(block, loc)
	}
	shortcuts := []struct {
		*feature
		fetch func(context.Context, chain.TxLocation) ([]byte, error)
	}{
		{&f.client.blockPart, f.blockPart},
		{&f.client.restTx, f.fromRESTIndex},
		{&f.client.txIndex, f.fromIndex},
	}
	for _, shortcut := range shortcuts {
		if !shortcut.worthTrying() {
			continue
		}
		raw, err := shortcut.fetch(ctx, loc)
		if err != nil {
			return nil, err
		}
		if raw == nil {
			shortcut.missing()
			continue
		}
		if len(raw) == loc.Size { // another size is another branch's witness
			return f.check(raw, loc)
		}
	}
	return f.fromBlock(ctx, loc)
}

func (f *TxFetcher) fromBlock(ctx context.Context, loc chain.TxLocation) (*chain.Tx, error) {
	// The download is shared, so it must not end with the caller that began it.
	loaded := f.loading.DoChan(string(loc.Block[:]), func() (any, error) {
		block, err := f.client.rawBlock(context.WithoutCancel(ctx), loc.Block, nil) // each slice of it is checked
		if err == nil {
			f.blocks.Add(loc.Block, block)
		}
		return block, err
	})
	select {
	case result := <-loaded:
		if result.Err != nil {
			return nil, result.Err
		}
		return f.slice(result.Val.([]byte), loc)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *TxFetcher) blockPart(ctx context.Context, loc chain.TxLocation) ([]byte, error) {
	return f.fromREST(ctx, fmt.Sprintf("blockpart/%s.bin?offset=%d&size=%d", loc.Block, loc.Offset, loc.Size))
}

func (f *TxFetcher) fromRESTIndex(ctx context.Context, loc chain.TxLocation) ([]byte, error) {
	return f.fromREST(ctx, "tx/"+loc.ID.String()+".bin")
}

func (f *TxFetcher) fromREST(ctx context.Context, path string) (raw []byte, err error) {
	_, err = f.client.get(ctx, path, func(resp *http.Response) (err error) {
		raw, err = readBody(nil, resp)
		return err
	})
	return raw, err
}

// FromIndex fetches many transactions in one request, if the node has a txindex.
// It leaves out whichever it cannot get that way.
func (f *TxFetcher) FromIndex(ctx context.Context, locs []chain.TxLocation) (map[chain.TxID]*chain.Tx, error) {
	txs := map[chain.TxID]*chain.Tx{}
	if !f.client.txIndex.worthTrying() {
		return txs, nil
	}
	params := func(i int) []any { return []any{locs[i].ID, 0} }
	err := batch(ctx, f.client, "getrawtransaction", len(locs), params, func(i int, raw hexBytes, _ error) error {
		tx, _ := chain.ParseTx(raw)
		if tx != nil && tx.ID == locs[i].ID && len(raw) == locs[i].Size {
			txs[tx.ID] = tx
		}
		return nil
	})
	if err == nil && len(txs) == 0 {
		f.client.txIndex.missing()
	}
	return txs, err
}

func (f *TxFetcher) fromIndex(ctx context.Context, loc chain.TxLocation) ([]byte, error) {
	raw, err := f.client.callHex(ctx, nil, "getrawtransaction", loc.ID, 0)
	if FaultOf(err) == Refused {
		return nil, nil
	}
	return raw, err
}

func (f *TxFetcher) slice(block []byte, loc chain.TxLocation) (*chain.Tx, error) {
	end := min(loc.Offset+loc.Size, len(block))
	start := min(loc.Offset, end)
	return f.check(bytes.Clone(block[start:end]), loc)
}

func (f *TxFetcher) check(raw []byte, loc chain.TxLocation) (*chain.Tx, error) {
	tx, err := chain.ParseTx(raw)
	if err != nil || tx.ID != loc.ID {
		f.blocks.Remove(loc.Block)
		return nil, f.client.fail(BadReply, "sent bytes from block %s that are not the transaction asked for", loc.Block)
	}
	return tx, nil
}
