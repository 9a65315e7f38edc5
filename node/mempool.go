package node

import (
	"context"

	"electrod/internal/chain"
)

// Sequence orders the changes to a node's mempool. It starts again with the node.
type Sequence uint64

// Listing is the node's mempool at one moment.
type Listing struct {
	TxIDs []chain.TxID
	// Next is the first change that the listing does not include; 0 if the node does not count them.
	Next Sequence `json:"mempool_sequence"`
	// Partial means that the node is still loading its saved mempool.
	Partial bool `json:"-"`
	// Node is the URL of the node in use when the listing had come.
	Node string `json:"-"`
}

// Mempool lists the node's mempool. The reply names no tip, so the caller must check that afterwards.
func (c *Client) Mempool(ctx context.Context) (Listing, error) {
	info, err := call[struct{ Loaded *bool }](ctx, c, "getmempoolinfo")
	if err != nil {
		return Listing{}, err
	}
	if info.Loaded == nil { // btcd
		ids, err := call[[]chain.TxID](ctx, c, "getrawmempool")
		return Listing{TxIDs: ids, Node: c.URL()}, err
	}
	list, err := call[Listing](ctx, c, "getrawmempool", false, true)
	list.Partial = !*info.Loaded
	list.Node = c.URL()
	return list, err
}

// MempoolTxs fetches transactions in one request, passing over those that the node no longer has.
func (c *Client) MempoolTxs(ctx context.Context, ids []chain.TxID, use func(*chain.Tx) error) error {
	params := func(i int) []any { return []any{ids[i], 0} }
	return batch(ctx, c, "getrawtransaction", len(ids), params, func(i int, raw hexBytes, err error) error {
		if hasCode(err, codeNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		tx, err := chain.ParseTx(raw)
		if err != nil || tx.ID != ids[i] {
			return c.conn.fail(BadReply, "sent a mempool transaction that does not match its txid")
		}
		return use(tx)
	})
}
