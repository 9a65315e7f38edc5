package node

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/btcsuite/btcd/btcjson"

	"electrod/internal/chain"
)

// Version 1.0 of JSON-RPC is what every node speaks.
type request struct {
	Version string `json:"jsonrpc"`
	ID      int    `json:"id"`
	Method  string `json:"method"`
	Params  []any  `json:"params"`
}

func newRequest(id int, method string, params []any) request {
	return request{"1.0", id, method, append([]any{}, params...)}
}

type reply[T any] struct {
	ID     int
	Result *T
	Error  *btcjson.RPCError
}

func call[T any](ctx context.Context, c *Client, method string, params ...any) (T, error) {
	return callWithin[T](ctx, c, c.conn.timeout, method, params...)
}

func callWithin[T any](ctx context.Context, c *Client, limit time.Duration, method string, params ...any) (T, error) {
	var result T
	body, err := json.Marshal(newRequest(0, method, params))
	if err != nil {
		return result, err
	}
	err = c.conn.post(ctx, method, body, limit, func(resp *http.Response) (err error) {
		result, err = decodeReply[T](c.conn, method, resp.Body)
		return err
	})
	return result, err
}

func decodeReply[T any](c *conn, method string, body io.Reader) (result T, err error) {
	var r reply[T]
	if err := json.NewDecoder(body).Decode(&r); err != nil {
		return result, err
	}
	return r.outcome(c, method)
}

var errNoResult = errors.New("no result")

func (r *reply[T]) outcome(c *conn, method string) (result T, err error) {
	switch {
	case r.Error != nil:
		return result, c.rpcError(method, r.Error)
	case r.Result == nil:
		return result, c.fail(BadReply, "answered %s with %w", method, errNoResult).in(method)
	}
	c.presence.answered()
	return *r.Result, nil
}

// batchParams gives the parameters of a batch's call i.
type batchParams func(i int) []any

// batchUser takes the outcome of a batch's call i. Its error ends the batch.
type batchUser[T any] func(i int, result T, err error) error

// batch calls a method n times in one request, and passes on each outcome as it is read.
func batch[T any](ctx context.Context, c *Client, method string, n int, params batchParams, use batchUser[T]) error {
	requests := make([]request, n)
	for i := range requests {
		requests[i] = newRequest(i, method, params(i))
	}
	body, err := json.Marshal(requests)
	if err != nil || n == 0 {
		return err
	}
	var useErr error // the caller's own, which must not pass for the node's
	err = c.conn.post(ctx, method, body, c.conn.timeout, func(resp *http.Response) error {
		dec := json.NewDecoder(resp.Body)
		start, err := dec.Token()
		if start != json.Delim('[') {
			return errors.Join(errors.New("not a list"), err)
		}
		for i := 0; i < n && useErr == nil; i++ {
			var r reply[T]
			err := dec.Decode(&r)
			if err != nil || r.ID != i {
				return errors.Join(fmt.Errorf("reply %d of %d is missing", i+1, n), err)
			}
			result, err := r.outcome(c.conn, method)
			useErr = use(i, result, err)
		}
		return nil
	})
	return errors.Join(err, useErr)
}

// hexBytes is a JSON string of hexadecimal digits.
type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// callHex appends a call's hexadecimal result to dst. It decodes straight from
// the connection, since encoding/json takes ten times as long over a block as
// the hex decoding does.
func (c *conn) callHex(ctx context.Context, dst []byte, method string, params ...any) ([]byte, error) {
	body, err := json.Marshal(newRequest(0, method, params))
	if err != nil {
		return dst, err
	}
	err = c.post(ctx, method, body, c.timeout, func(resp *http.Response) error {
		bufferSize := min(uint64(resp.ContentLength), 32<<10) // an unknown length, -1, counts as large
		in := bufio.NewReaderSize(resp.Body, int(bufferSize)+64)
		head, _ := in.Peek(48) // a short reply is an error, which decodeReply reports
		const opening = `"result":"`
		before, _, found := bytes.Cut(head, []byte(opening))
		if !found {
			result, err := decodeReply[hexBytes](c, method, in)
			dst = append(dst, result...)
			return err
		}
		_, _ = in.Discard(len(before) + len(opening))
		expected := min(max(resp.ContentLength/2, 0), chain.MaxBlockSize)
		dst = slices.Grow(dst, int(expected))
		dst, err = appendHexString(dst, in)
		return err
	})
	return dst, err
}

// appendHexString decodes up to a closing quote.
func appendHexString(dst []byte, in *bufio.Reader) ([]byte, error) {
	for len(dst) <= chain.MaxBlockSize {
		chunk, readErr := in.Peek(in.Size() &^ 1)
		digits, _, closed := bytes.Cut(chunk, []byte{'"'})
		if !closed && readErr != nil {
			return dst, fmt.Errorf("cut short: %w", readErr)
		}
		var err error
		dst, err = hex.AppendDecode(dst, digits)
		if closed || err != nil {
			return dst, err
		}
		_, _ = in.Discard(len(digits))
	}
	return dst, errors.New("longer than any block")
}
