package simnode

import (
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/btcsuite/btcd/btcjson"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/testkit/chaingen"
)

type reply struct {
	Result any               `json:"result"`
	Error  *btcjson.RPCError `json:"error"`
	ID     any               `json:"id"`
}

// ServeHTTP answers RPC calls and batches. REST is off.
func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	message := gjson.ParseBytes(body)
	var replies []reply
	for _, call := range message.Array() {
		result, err := n.call(call.Get("method").Str, call.Get("params"))
		replies = append(replies, reply{result, err, call.Get("id").Value()})
	}
	if message.IsArray() {
		_ = json.NewEncoder(w).Encode(replies)
	} else {
		_ = json.NewEncoder(w).Encode(replies[0])
	}
}

func (n *Node) call(method string, params gjson.Result) (any, *btcjson.RPCError) {
	n.mu.Lock()
	defer n.mu.Unlock()
	first := params.Get("0")
	tip := n.best[len(n.best)-1]
	var hash chainhash.Hash
	_ = chainhash.Decode(&hash, first.Str) // stays zero for other parameters
	switch method {
	case "getblockchaininfo":
		return map[string]any{
			"blocks": tip.height, "headers": tip.height, "bestblockhash": tip.hash.String(), "initialblockdownload": false,
		}, nil
	case "getblockcount":
		return tip.height, nil
	case "getbestblockhash":
		return tip.hash.String(), nil
	case "getblockhash":
		height := int(first.Int())
		if height <= tip.height {
			return n.best[height].hash.String(), nil
		}
		return nil, btcjson.NewRPCError(-8, "Block height out of range")
	case "getblock", "getblockheader":
		b := n.blocks[hash]
		if b == nil {
			return nil, btcjson.NewRPCError(-5, "Block not found")
		}
		if method == "getblockheader" {
			return hex.EncodeToString(chaingen.Bytes(&b.Header)), nil
		}
		if params.Get("1").Int() != 0 {
			return nil, btcjson.NewRPCError(-8, "this node gives blocks only in hex")
		}
		return hex.EncodeToString(chaingen.Bytes(b)), nil
	case "getmempoolinfo":
		return map[string]any{"loaded": true, "mempoolminfee": 1e-5, "minrelaytxfee": 1e-5, "incrementalrelayfee": 1e-5}, nil
	case "getrawmempool":
		ids := []string{}
		for _, tx := range n.pool {
			ids = append(ids, tx.TxHash().String())
		}
		if params.Get("1").Bool() {
			return map[string]any{"txids": ids, "mempool_sequence": n.sequence}, nil
		}
		return ids, nil
	case "getrawtransaction":
		if tx, ok := n.inPool[hash]; ok {
			return hex.EncodeToString(chaingen.Bytes(tx)), nil
		}
		return nil, btcjson.NewRPCError(-5, "No such mempool transaction. Use -txindex or provide a block hash.")
	case "submitblock":
		b := new(wire.MsgBlock)
		return nil, refusal(b, first.Str, func() error { return n.submit(b) })
	case "sendrawtransaction":
		tx := new(wire.MsgTx)
		err := refusal(tx, first.Str, func() error { return n.accept(tx) })
		return tx.TxHash().String(), err
	}
	return nil, btcjson.ErrRPCMethodNotFound
}

// refusal decodes text into item and then runs use.
func refusal(item interface{ Deserialize(io.Reader) error }, text string, use func() error) *btcjson.RPCError {
	err := item.Deserialize(hex.NewDecoder(strings.NewReader(text)))
	if err == nil {
		err = use()
	}
	if err != nil {
		return btcjson.NewRPCError(-25, err.Error())
	}
	return nil
}
