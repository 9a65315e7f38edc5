// Package standin answers electrod as a node with a txindex would, for a chain
// that no real node could hold: most of its blocks exist only as headers.
package standin

import (
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/btcsuite/btcd/btcjson"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
)

// Node is an http.Handler. It takes any credentials, validates nothing, and is safe for concurrent use.
type Node struct {
	mu      sync.Mutex
	headers []chain.Header
	heights map[chain.BlockHash]int
	blocks  map[chain.BlockHash][]byte
	txs     map[chain.TxID][]byte
	mempool []chain.TxID

	sent        size.Bytes
	blockSentAt time.Time
}

// New makes a node with these headers, from regtest's genesis block on, and no blocks.
func New(headers []chain.Header) *Node {
	n := &Node{
		heights: map[chain.BlockHash]int{},
		blocks:  map[chain.BlockHash][]byte{},
		txs:     map[chain.TxID][]byte{},
		mempool: []chain.TxID{},
	}
	for _, header := range headers {
		n.addHeader(header)
	}
	return n
}

func (n *Node) addHeader(header chain.Header) {
	n.heights[header.Hash()] = len(n.headers)
	n.headers = append(n.headers, header)
}

// AddBlock makes a serialised block the tip.
func (n *Node) AddBlock(raw []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	header := chain.Header(raw)
	n.addHeader(header)
	n.blocks[header.Hash()] = raw
}

// Prune forgets every block but its header.
func (n *Node) Prune() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.blocks)
}

// AddConfirmed puts a transaction in the txindex.
func (n *Node) AddConfirmed(id chain.TxID, raw []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.txs[id] = raw
}

// AddUnconfirmed puts a transaction in the mempool.
func (n *Node) AddUnconfirmed(id chain.TxID, raw []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.txs[id] = raw
	n.mempool = append(n.mempool, id)
}

// DropOldestUnconfirmed takes so many transactions out of the mempool, and leaves them in the txindex.
func (n *Node) DropOldestUnconfirmed(count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.mempool = n.mempool[count:]
}

// Headers is the chain, which the caller must not change.
func (n *Node) Headers() []chain.Header {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.headers
}

// Sent is about how much the node has sent, HTTP's headers included.
func (n *Node) Sent() size.Bytes {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sent
}

// BlockSentAt is when a block was last asked for.
func (n *Node) BlockSentAt() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.blockSentAt
}

// ServeHTTP answers RPC calls and batches, and whole blocks over REST.
func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const httpHeaders = 120
	request, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	n.mu.Lock()
	var body []byte
	if r.Method == http.MethodPost {
		body = n.rpc(gjson.ParseBytes(request))
	} else {
		body = n.rest(r.URL.Path)
	}
	n.sent += httpHeaders + size.Bytes(len(body))
	n.mu.Unlock()
	if body == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // electrod may have gone
}

func (n *Node) rest(path string) []byte {
	name := strings.TrimPrefix(path, "/rest/block/")
	hash, err := chain.ParseHash[chain.BlockHash](strings.TrimSuffix(name, ".bin"))
	if err != nil {
		return nil
	}
	if hash == n.headers[0].Hash() { // by which electrod asks whether there is REST
		return chaingen.Bytes(chaingen.Genesis())
	}
	n.blockSentAt = time.Now()
	return n.blocks[hash]
}

type reply struct {
	Result any               `json:"result"`
	Error  *btcjson.RPCError `json:"error"`
	ID     any               `json:"id"`
}

func (n *Node) rpc(message gjson.Result) []byte {
	var replies []reply
	for _, call := range message.Array() {
		result, err := n.call(call.Get("method").Str, call.Get("params"))
		replies = append(replies, reply{result, err, call.Get("id").Value()})
	}
	var answer any = replies
	if message.IsObject() {
		answer = replies[0]
	}
	body, _ := json.Marshal(answer) // every result is plain data
	return body
}

func (n *Node) call(method string, params gjson.Result) (any, *btcjson.RPCError) {
	first := params.Get("0")
	tip := len(n.headers) - 1
	switch method {
	case "getblockchaininfo":
		best := n.headers[tip].Hash()
		return map[string]any{"blocks": tip, "headers": tip, "bestblockhash": best, "initialblockdownload": false}, nil
	case "getblockcount":
		return tip, nil
	case "getbestblockhash":
		return n.headers[tip].Hash(), nil
	case "getblockhash":
		if first.Uint() > uint64(tip) {
			return nil, btcjson.NewRPCError(btcjson.ErrRPCInvalidParameter, "Block height out of range")
		}
		return n.headers[first.Uint()].Hash(), nil
	case "getblockheader":
		return n.header(first.Str, params.Get("1").Type != gjson.False)
	case "getmempoolinfo":
		const rate = 1e-5
		return map[string]any{"loaded": true, "mempoolminfee": rate, "minrelaytxfee": rate, "incrementalrelayfee": rate}, nil
	case "getrawmempool":
		if params.Get("1").Bool() {
			return map[string]any{"txids": n.mempool, "mempool_sequence": len(n.mempool) + 1}, nil
		}
		return n.mempool, nil
	case "getrawtransaction":
		return n.tx(first.Str)
	case "getindexinfo":
		return map[string]any{"txindex": map[string]any{"synced": true, "best_block_height": tip}}, nil
	case "getzmqnotifications":
		return []any{}, nil
	}
	return nil, btcjson.ErrRPCMethodNotFound
}

func (n *Node) header(text string, verbose bool) (any, *btcjson.RPCError) {
	hash, err := chain.ParseHash[chain.BlockHash](text)
	height, known := n.heights[hash]
	switch {
	case err != nil || !known:
		return nil, btcjson.NewRPCError(btcjson.ErrRPCBlockNotFound, "Block not found")
	case verbose:
		return map[string]any{"hash": hash, "height": height, "confirmations": len(n.headers) - height}, nil
	}
	return hex.EncodeToString(n.headers[height][:]), nil
}

func (n *Node) tx(text string) (any, *btcjson.RPCError) {
	id, err := chain.ParseHash[chain.TxID](text)
	raw, known := n.txs[id]
	if err != nil || !known {
		return nil, btcjson.NewRPCError(btcjson.ErrRPCNoTxInfo, "No such mempool or blockchain transaction")
	}
	return hex.EncodeToString(raw), nil
}
