package node

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/btcjson"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
)

// What the calls in this file give is unchecked.

// BlockPart reads a transaction as a byte range of its block. It is empty if the node does not send it.
func (c *Client) BlockPart(ctx context.Context, at chain.TxLocation) ([]byte, error) {
	query := fmt.Sprintf("?offset=%d&size=%d", at.Offset, at.Size)
	raw, _, err := c.getBytes(ctx, nil, blockPartRoute, at.Block.String(), query)
	return raw, err
}

// IndexedTx reads one transaction from the node's txindex over REST. If it is not found, IndexedTxs can say why.
func (c *Client) IndexedTx(ctx context.Context, id chain.TxID) (raw []byte, found bool, err error) {
	return c.getBytes(ctx, nil, txRoute, id.String(), "")
}

// IndexedTxs reads transactions from the node's txindex in one request, and passes over those that it lacks.
// It is the bulk of a wallet's first load, so it does without encoding/json.
func (c *Client) IndexedTxs(ctx context.Context, locations []chain.TxLocation, use func(i int, raw []byte)) error {
	const method = "getrawtransaction"
	var replies gjson.Result
	err := c.conn.post(ctx, method, rawTxRequests(locations), c.conn.timeout, func(resp *http.Response) (err error) {
		replies, err = readList(resp, locations)
		return err
	})
	if FaultOf(err) == Forbidden { // whole blocks will do
		return nil
	}
	if err != nil {
		return err
	}
	for i, reply := range replies.Array() {
		result := reply.Get("result")
		if result.Type != gjson.String {
			refusal := reply.Get("error")
			code := btcjson.RPCErrorCode(refusal.Get("code").Int())
			err := c.conn.rpcError(method, btcjson.NewRPCError(code, refusal.Get("message").Str))
			if FaultOf(err) != Refused {
				return err
			}
			c.doubtFeatures()
			continue
		}
		raw, _ := hex.DecodeString(result.Str) // what is cut short fails its txid
		if i < len(locations) {
			use(i, raw)
		}
	}
	return nil
}

func rawTxRequests(locations []chain.TxLocation) []byte {
	body := make([]byte, 0, 140*len(locations))
	separator := byte('[')
	for i, at := range locations {
		body = append(body, separator)
		body = append(body, `{"jsonrpc":"1.0","method":"getrawtransaction","params":["`...)
		body = chain.AppendHash(body, at.ID)
		body = append(body, `",0],"id":`...)
		body = strconv.AppendInt(body, int64(i), 10)
		body = append(body, '}')
		separator = ','
	}
	return append(body, ']')
}

// readList reads the replies to rawTxRequests.
func readList(resp *http.Response, locations []chain.TxLocation) (gjson.Result, error) {
	const envelope = 64
	expected := 0
	for _, at := range locations {
		expected += 2*at.Size + envelope
	}
	var text strings.Builder
	text.Grow(expected)
	// The slack is for errors, and for a transaction that has a longer witness on another branch.
	limit := int64(expected + 2*chain.MaxBlockSize)
	if _, err := io.Copy(&text, io.LimitReader(resp.Body, limit)); err != nil {
		return gjson.Result{}, err
	}
	list := gjson.Parse(text.String())
	if !list.IsArray() {
		return list, errors.New("not a list")
	}
	return list, nil
}
