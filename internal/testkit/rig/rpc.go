package rig

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/btcjson"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
)

// RPC is a node's RPC port.
type RPC struct {
	Network    *chain.Network
	Addr       string
	CookieFile string // "user:password"; the rig writes one for btcd, which has none
}

// URL is where the node serves RPC and REST.
func (n *RPC) URL() string { return "http://" + n.Addr }

// Flags point electrod at the node, and away from the settings of any that is installed.
func (n *RPC) Flags() []string {
	return []string{"--config=", "--network", n.Network.Name, "--node.url", n.URL(), "--node.cookie-file", n.CookieFile}
}

// Call makes one RPC call, sharing no code with electrod's client. result may be nil.
func (n *RPC) Call(ctx context.Context, result any, method string, params ...any) error {
	return n.send(ctx, result, method, append([]any{}, params...))
}

func (n *RPC) send(ctx context.Context, result any, method string, params any) error {
	cookie, err := os.ReadFile(n.CookieFile)
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string]any{"jsonrpc": "1.0", "id": 1, "method": method, "params": params})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, n.URL(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	user, password, _ := strings.Cut(string(cookie), ":")
	req.SetBasicAuth(user, password)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var reply btcjson.Response
	switch err := json.NewDecoder(resp.Body).Decode(&reply); {
	case err != nil:
		return fmt.Errorf("%s: HTTP %d: %w", method, resp.StatusCode, err)
	case reply.Error != nil:
		return fmt.Errorf("%s: %w", method, reply.Error)
	case result == nil || reply.Result == nil:
		return nil
	}
	return json.Unmarshal(reply.Result, result)
}

// Submit hands the node a block, which need not become its tip.
func (n *RPC) Submit(ctx context.Context, block *wire.MsgBlock) error {
	var verdict string
	if err := n.Call(ctx, &verdict, "submitblock", hex.EncodeToString(chaingen.Bytes(block))); err != nil {
		return err
	}
	if verdict != "" && verdict != "inconclusive" {
		return fmt.Errorf("the node refused block %s: %s", block.BlockHash(), verdict)
	}
	return nil
}

// Send puts a transaction in the node's mempool.
func (n *RPC) Send(ctx context.Context, tx *wire.MsgTx) error {
	return n.Call(ctx, nil, "sendrawtransaction", hex.EncodeToString(chaingen.Bytes(tx)))
}

// fetch decodes the hexadecimal result of a call.
func (n *RPC) fetch(ctx context.Context, into interface{ Deserialize(io.Reader) error }, method string, params ...any) error {
	var text string
	if err := n.Call(ctx, &text, method, params...); err != nil {
		return err
	}
	return into.Deserialize(hex.NewDecoder(strings.NewReader(text)))
}

// Chain reads the best chain from genesis, reusing the blocks of known that are still in it.
func (n *RPC) Chain(ctx context.Context, known []*wire.MsgBlock) ([]*wire.MsgBlock, error) {
	var height int
	var hash string
	if err := n.Call(ctx, &height, "getblockcount"); err != nil {
		return nil, err
	}
	if err := n.Call(ctx, &hash, "getblockhash", height); err != nil {
		return nil, err
	}
	blocks := make([]*wire.MsgBlock, height+1)
	for ; height >= 0 && (height >= len(known) || known[height].BlockHash().String() != hash); height-- {
		blocks[height] = new(wire.MsgBlock)
		if err := n.fetch(ctx, blocks[height], "getblock", hash, 0); err != nil {
			return nil, err
		}
		hash = blocks[height].Header.PrevBlock.String()
	}
	copy(blocks, known[:height+1])
	return blocks, nil
}

// Mempool reads the node's mempool, in order of txid.
func (n *RPC) Mempool(ctx context.Context) ([]*wire.MsgTx, error) {
	var ids []string
	if err := n.Call(ctx, &ids, "getrawmempool"); err != nil {
		return nil, err
	}
	slices.Sort(ids)
	txs := make([]*wire.MsgTx, len(ids))
	for i, id := range ids {
		txs[i] = new(wire.MsgTx)
		if err := n.fetch(ctx, txs[i], "getrawtransaction", id, 0); err != nil {
			return nil, err
		}
	}
	return txs, nil
}
