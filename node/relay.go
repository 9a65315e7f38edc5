package node

import (
	"context"
	"encoding/hex"
	"encoding/json"

	"electrod/internal/chain"
)

// FeeRate is in BTC per 1,000 virtual bytes, as the node and the Electrum protocol give it.
type FeeRate float64

// EstimateFee asks what confirms within target blocks. mode may be empty. It
// returns 0 if the node has no estimate.
func (c *Client) EstimateFee(ctx context.Context, target int, mode string) (FeeRate, error) {
	params := []any{target}
	if mode != "" {
		params = append(params, mode)
	}
	smart, err := call[struct{ FeeRate FeeRate }](ctx, c, "estimatesmartfee", params...)
	rate := smart.FeeRate
	if unsupported(err) { // btcd
		rate, err = call[FeeRate](ctx, c, "estimatefee", target)
	}
	if FaultOf(err) == Refused { // too little data, or -blocksonly
		return 0, nil
	}
	return max(rate, 0), err
}

// RelayFees are the node's minimum rates.
type RelayFees struct {
	MempoolMinFee       FeeRate `json:"mempoolminfee"`
	MinRelayTxFee       FeeRate `json:"minrelaytxfee"`
	IncrementalRelayFee FeeRate `json:"incrementalrelayfee"`
}

// RelayFees asks for the node's minimum rates.
func (c *Client) RelayFees(ctx context.Context) (RelayFees, error) {
	info, err := call[struct {
		RelayFees
		Loaded *bool
	}](ctx, c, "getmempoolinfo")
	if err != nil || info.Loaded != nil {
		return info.RelayFees, err
	}
	btcd, err := call[struct{ RelayFee FeeRate }](ctx, c, "getinfo") // one rate serves for all three
	return RelayFees{btcd.RelayFee, btcd.RelayFee, btcd.RelayFee}, err
}

// Broadcast hands the node a transaction. See Rejection for a refusal.
func (c *Client) Broadcast(ctx context.Context, raw []byte) error {
	_, err := call[chain.TxID](ctx, c, "sendrawtransaction", hex.EncodeToString(raw))
	return err
}

// BroadcastPackage hands the node a child with its parents, and returns its verdict as it was sent.
func (c *Client) BroadcastPackage(ctx context.Context, raws [][]byte) (json.RawMessage, error) {
	texts := make([]string, len(raws))
	for i, raw := range raws {
		texts[i] = hex.EncodeToString(raw)
	}
	return call[json.RawMessage](ctx, c, "submitpackage", texts)
}

// Describe has the node lay a transaction out as its getrawtransaction would.
func (c *Client) Describe(ctx context.Context, raw []byte) (map[string]json.RawMessage, error) {
	return call[map[string]json.RawMessage](ctx, c, "decoderawtransaction", hex.EncodeToString(raw))
}
