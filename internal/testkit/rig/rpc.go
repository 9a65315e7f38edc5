package rig

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/btcsuite/btcd/rpcclient"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/wait"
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
	flags := []string{"--config=", "--network", n.Network.Name, "--node.url", n.URL(), "--node.cookie-file", n.CookieFile}
	if n.Network != chain.Regtest { // on which alone a node is not expected to have peers
		flags = append(flags, "--node.offline-after=off")
	}
	return flags
}

// Call makes one RPC call through btcd's client, which electrod does not use for its data. result may be nil.
func (n *RPC) Call(ctx context.Context, result any, method string, params ...any) error {
	rawParams := make([]json.RawMessage, len(params))
	for i, param := range params {
		var err error
		rawParams[i], err = json.Marshal(param)
		if err != nil {
			return err
		}
	}
	reply, err := n.exchange(ctx, method, rawParams)
	if err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(reply, result)
}

// exchange uses a new client each time: one that is kept would hold on to the cookie
// of a node that has restarted, and shutting it down is the only way to cancel a call.
func (n *RPC) exchange(ctx context.Context, method string, params []json.RawMessage) (json.RawMessage, error) {
	config := &rpcclient.ConnConfig{Host: n.Addr, CookiePath: n.CookieFile, HTTPPostMode: true, DisableTLS: true}
	client, err := rpcclient.New(config, nil)
	if err != nil {
		return nil, err
	}
	answer := client.RawRequestAsync(method, params)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, client.Shutdown)
	go n.cancelIfDead(ctx, cancel)
	reply, err := answer.Receive()
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return reply, err
}

// cancelIfDead ends a call to a node that is not there, which rpcclient would go on trying for 22 seconds.
func (n *RPC) cancelIfDead(ctx context.Context, cancel context.CancelCauseFunc) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := wait.Sleep(ctx, pause); err != nil {
			return
		}
		if err := n.listening(ctx); err != nil {
			cancel(err)
		}
	}
}

func (n *RPC) listening(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Addr)
	if err != nil {
		return err
	}
	return conn.Close()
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

// decodable is a block or a transaction.
type decodable interface{ Deserialize(io.Reader) error }

// fetch decodes the hexadecimal result of a call.
func (n *RPC) fetch(ctx context.Context, into decodable, method string, params ...any) error {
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
	for ; height >= 0; height-- {
		if height < len(known) && known[height].BlockHash().String() == hash {
			break
		}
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
