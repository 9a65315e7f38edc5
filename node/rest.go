package node

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"electrod/internal/chain"
)

// route is a part of Core's REST interface.
type route string

const (
	blockRoute        route = "/rest/block"
	blockPartRoute    route = "/rest/blockpart"
	spentOutputsRoute route = "/rest/spenttxouts"
)

// get asks a route for the binary form of what has the given hash.
func (c *Client) get(ctx context.Context, r route, hash, query string, read replyReader) error {
	req, err := http.NewRequest(http.MethodGet, c.url+string(r)+"/"+hash+".bin"+query, http.NoBody)
	if err != nil {
		return err
	}
	return c.do(ctx, req, string(r), c.options.Timeout, read)
}

// getBytes reads a reply into dst's memory. If the node does not send one, RPC can say why.
func (c *Client) getBytes(ctx context.Context, dst []byte, r route, hash, query string) (
	reply []byte, found bool, err error,
) {
	reply = dst[:0]
	err = c.get(ctx, r, hash, query, func(resp *http.Response) (err error) {
		found = resp.StatusCode == http.StatusOK
		if found {
			reply, err = readBody(dst, resp)
		}
		return err
	})
	if err == nil && !found {
		c.doubtFeatures()
	}
	return reply, found, err
}

// servesRoute asks a route about a block. A node that has the route and lacks the block names it in its refusal.
func (c *Client) servesRoute(ctx context.Context, r route, block chain.BlockHash, query string) (bool, error) {
	var serves bool
	err := c.get(ctx, r, block.String(), query, func(resp *http.Response) error {
		if resp.StatusCode == http.StatusBadGateway || resp.StatusCode == http.StatusGatewayTimeout {
			return errors.New("a proxy could not reach it")
		}
		text, err := io.ReadAll(io.LimitReader(resp.Body, 200))
		serves = resp.StatusCode == http.StatusOK || bytes.HasPrefix(text, []byte(block.String()+" not "))
		return err
	})
	return serves, err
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
