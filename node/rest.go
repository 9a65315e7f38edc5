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
	txRoute           route = "/rest/tx"
)

// get asks a route for the binary form of what has the given hash.
func (c *conn) get(ctx context.Context, r route, hash, query string, read replyReader) error {
	x := exchange{c.endpoint.Load(), string(r), c.timeout}
	req, err := http.NewRequest(http.MethodGet, x.to.URL+string(r)+"/"+hash+".bin"+query, http.NoBody)
	if err != nil {
		return err
	}
	return c.do(ctx, x, req, read)
}

// getBytes reads a reply into dst's memory. If the node does not send one, RPC can say why.
func (c *Client) getBytes(ctx context.Context, dst []byte, r route, hash, query string) (
	reply []byte, found bool, err error,
) {
	reply = dst[:0]
	err = c.conn.get(ctx, r, hash, query, func(resp *http.Response) (err error) {
		found = resp.StatusCode == http.StatusOK
		if found {
			reply, err = readBody(dst, resp)
		} else if !lacksBlock(resp, hash) {
			c.doubtFeatures()
		}
		return err
	})
	return reply, found, err
}

// lacksBlock reads a refusal. A node that has the route and lacks the block names it there.
func lacksBlock(resp *http.Response, hash string) bool {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 200)) // one that is cut short names no block
	return bytes.HasPrefix(text, []byte(hash+" not ")) || bytes.HasPrefix(text, []byte(hash+" undo not "))
}

// servesRoute asks a route about a block.
func (p prober) servesRoute(ctx context.Context, r route, block chain.BlockHash, query string) (bool, error) {
	var serves bool
	err := p.client.conn.get(ctx, r, block.String(), query, func(resp *http.Response) error {
		if resp.StatusCode == http.StatusBadGateway || resp.StatusCode == http.StatusGatewayTimeout {
			return errors.New("a proxy could not reach it")
		}
		serves = resp.StatusCode == http.StatusOK || lacksBlock(resp, block.String())
		return nil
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
