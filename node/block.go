package node

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"electrod/internal/chain"
)

// Transport is a way of fetching blocks.
type Transport uint32

// The transports.
const (
	NoTransport Transport = iota // no block has been fetched yet
	REST
	RPC
)

// Transport says how the last block came.
func (c *Client) Transport() Transport { return Transport(c.transport.Load()) }

// Block fetches a block, stale or not, into the memory of into, and checks it against its hash.
func (c *Client) Block(ctx context.Context, hash chain.BlockHash, into *chain.Block) error {
	raw, err := c.rawBlock(ctx, hash, into.Raw[:0])
	if err != nil {
		return err
	}
	if err := into.Parse(raw); err != nil {
		return c.fail(BadReply, "sent a bad copy of block %s: %w", hash, err)
	}
	if into.Hash != hash {
		return c.fail(BadReply, "sent block %s in place of %s", into.Hash, hash)
	}
	return nil
}

// rawBlock reads a block into raw's memory, unchecked.
func (c *Client) rawBlock(ctx context.Context, hash chain.BlockHash, raw []byte) ([]byte, error) {
	tryREST := c.rest.worthTrying()
	if tryREST {
		found, err := c.get(ctx, "block/"+hash.String()+".bin", func(resp *http.Response) (err error) {
			raw, err = readBody(raw, resp)
			return err
		})
		if err != nil {
			return nil, err
		}
		if found {
			c.transport.Store(uint32(REST))
			return raw, nil
		}
	}
	raw, err := c.callHex(ctx, raw, "getblock", hash, 0)
	if hasCode(err, codeMisc, codeNotFound) {
		return nil, c.missingBlock(ctx, hash, err)
	}
	if err != nil {
		return nil, err
	}
	if tryREST {
		c.rest.missing() // its 404 could also have meant a missing block
	}
	c.transport.Store(uint32(RPC))
	return raw, nil
}

func (c *Client) missingBlock(ctx context.Context, hash chain.BlockHash, cause error) error {
	states, _ := call[struct{ ChainStates []struct{ Validated bool } }](ctx, c, "getchainstates") // only to explain
	for _, state := range states.ChainStates {
		if !state.Validated {
			return c.fail(MissingBlock, "runs on an assumeutxo snapshot and has yet to download block %s", hash)
		}
	}
	words, _ := Rejection(cause)
	return c.fail(MissingBlock, "does not have block %s (%s); electrod needs a node that keeps every block", hash, words)
}

// readBody reads a reply of at most a block's size into dst's memory.
func readBody(dst []byte, resp *http.Response) ([]byte, error) {
	if resp.ContentLength > chain.MaxBlockSize {
		return dst, errors.New("longer than any block")
	}
	if resp.ContentLength < 0 { // a proxy's doing
		return io.ReadAll(io.LimitReader(resp.Body, chain.MaxBlockSize+1))
	}
	dst = slices.Grow(dst[:0], int(resp.ContentLength))[:resp.ContentLength]
	_, err := io.ReadFull(resp.Body, dst)
	return dst, err
}
