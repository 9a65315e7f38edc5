package node

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/btcjson"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
)

// fromPieces asks for the transactions alone, if the node offers a way. blockpart saves the cold reads of a txindex.
// Of the ways to use a txindex, a batch costs the node least.
// For a lone transaction REST costs it half of what RPC does.
func (f *TxFetcher) fromPieces(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	c := f.client
	features, err := c.featuresInTurn(ctx)
	if err != nil {
		return nil, err
	}
	switch {
	case features.BlockPart:
		oneByOne := slices.Collect(slices.Chunk(locations, 1))
		return sideBySide(ctx, oneByOne, callsPerClient, c.inTurn(c.blockPart))
	case features.TxIndex && features.REST && len(locations) == 1:
		return c.inTurn(c.indexedTx)(ctx, locations)
	case features.TxIndex:
		// The node reads a batch on one thread, so several batches are done sooner.
		return sideBySide(ctx, split(locations, callsPerClient), callsPerClient, c.inTurn(c.indexedTxs))
	}
	return nil, nil
}

func (c *Client) featuresInTurn(ctx context.Context) (Features, error) {
	if features, ok := c.freshFeatures(); ok {
		return features, nil
	}
	return InTurn(ctx, c, c.Features)
}

func (c *Client) inTurn(source txSource) txSource {
	return func(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
		locations = slices.Clone(locations) // the call may outlast its caller
		return InTurn(ctx, c, func(ctx context.Context) (Txs, error) { return source(ctx, locations) })
	}
}

// blockPart reads transactions as byte ranges of their blocks.
func (c *Client) blockPart(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	txs := Txs{}
	for _, at := range locations {
		query := fmt.Sprintf("?offset=%d&size=%d", at.Offset, at.Size)
		raw, _, err := c.getBytes(ctx, nil, blockPartRoute, at.Block.String(), query)
		if err != nil {
			return txs, err
		}
		if tx := txAt(at, raw); tx != nil {
			txs[at.ID] = tx
		}
	}
	return txs, nil
}

// indexedTx reads one transaction from the node's txindex over REST.
func (c *Client) indexedTx(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	at := locations[0]
	raw, found, err := c.getBytes(ctx, nil, txRoute, at.ID.String(), "")
	if err != nil {
		return nil, err
	}
	if !found { // RPC says why
		return c.indexedTxs(ctx, locations)
	}
	txs := Txs{}
	if tx := txAt(at, raw); tx != nil {
		txs[at.ID] = tx
	}
	return txs, nil
}

// indexedTxs reads transactions from the node's txindex in one request. It is the bulk of a wallet's first load, so
// it does without encoding/json.
func (c *Client) indexedTxs(ctx context.Context, locations []chain.TxLocation) (Txs, error) {
	const method = "getrawtransaction"
	var replies gjson.Result
	err := c.post(ctx, method, rawTxRequests(locations), c.timeout, func(resp *http.Response) (err error) {
		replies, err = readList(resp, locations)
		return err
	})
	if FaultOf(err) == Forbidden { // whole blocks will do
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	txs := make(Txs, len(locations))
	for i, reply := range replies.Array() {
		result := reply.Get("result")
		if result.Type != gjson.String {
			refusal := reply.Get("error")
			code := btcjson.RPCErrorCode(refusal.Get("code").Int())
			err := c.rpcError(method, btcjson.NewRPCError(code, refusal.Get("message").Str))
			if FaultOf(err) != Refused {
				return txs, err
			}
			c.doubtFeatures()
			continue
		}
		raw, _ := hex.DecodeString(result.Str) // txAt refuses what is cut short
		if i < len(locations) {
			if tx := txAt(locations[i], raw); tx != nil {
				txs[tx.ID] = tx
			}
		}
	}
	return txs, nil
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
