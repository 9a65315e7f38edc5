package node

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"electrod/internal/chain"
)

// FeeRate is in BTC per 1,000 virtual bytes, as the node and the Electrum protocol give it.
type FeeRate float64

// Relay hands the node transactions, and asks it what they should pay.
type Relay struct{ client *Client }

// Relay gives that part of the Client.
func (c *Client) Relay() Relay { return Relay{c} }

// EstimateFee asks what confirms within target blocks. With no mode the node chooses, as the Electrum protocol
// asks. It returns 0 if the node has no estimate.
func (r Relay) EstimateFee(ctx context.Context, target int, mode string) (FeeRate, error) {
	params := []any{target}
	if mode != "" {
		params = append(params, mode)
	}
	smart, err := call[struct{ FeeRate FeeRate }](ctx, r.client, "estimatesmartfee", params...)
	rate := smart.FeeRate
	if unsupported(err) { // btcd
		rate, err = call[FeeRate](ctx, r.client, "estimatefee", target)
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
func (r Relay) RelayFees(ctx context.Context) (RelayFees, error) {
	info, err := call[struct {
		RelayFees
		Loaded *bool
	}](ctx, r.client, "getmempoolinfo")
	if err != nil || info.Loaded != nil {
		return info.RelayFees, err
	}
	btcd, err := call[struct{ RelayFee FeeRate }](ctx, r.client, "getinfo") // one rate serves for all three
	return RelayFees{btcd.RelayFee, btcd.RelayFee, btcd.RelayFee}, err
}

// MaxFeeRate is 10,000 sat/vB, Core's default. Only a wallet's mistake pays more.
const MaxFeeRate FeeRate = 0.1

// Broadcast hands the node a transaction. maxBurn is the most that an unspendable output may hold.
// See Rejection for a refusal.
func (r Relay) Broadcast(ctx context.Context, raw []byte, maxBurn chain.Amount) error {
	features, err := r.client.Features(ctx)
	if err != nil {
		return err
	}
	params := []any{hex.EncodeToString(raw), MaxFeeRate, inBTC(maxBurn)}
	if features.Btcd { // which has neither limit
		params = params[:1]
	}
	_, err = call[chain.TxID](ctx, r.client, "sendrawtransaction", params...)
	return err
}

// BroadcastPackage hands the node a child with its parents, and returns its verdict as it was sent.
func (r Relay) BroadcastPackage(ctx context.Context, raws [][]byte, maxBurn chain.Amount) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, r.client, "submitpackage", hexOf(raws), MaxFeeRate, inBTC(maxBurn))
}

func inBTC(amount chain.Amount) json.Number {
	return json.Number(fmt.Sprintf("%d.%08d", amount/1e8, amount%1e8))
}

// MayBroadcastPrivately reports whether the node runs with privatebroadcast, or could without saying so.
func (r Relay) MayBroadcastPrivately(ctx context.Context) (bool, error) {
	const (
		firstWithOption = 31_00_00
		firstThatTells  = 31_99_00 // Core 31 answers getprivatebroadcastinfo with the option off too
	)
	_, refusal := call[struct{}](ctx, r.client, "getprivatebroadcastinfo")
	if hasCode(refusal, codeMethodNotFound) {
		return false, nil
	}
	if refusal != nil && !Declined(refusal) {
		return false, refusal
	}
	info, err := call[struct {
		Version  int
		Networks []Route
	}](ctx, r.client, "getnetworkinfo")
	switch {
	case Declined(err):
		return true, nil
	case refusal == nil && info.Version >= firstThatTells:
		return true, nil
	}
	isAnonymous := func(route Route) bool { return route.Reachable && (route.Name == "onion" || route.Name == "i2p") }
	return info.Version >= firstWithOption && slices.ContainsFunc(info.Networks, isAnonymous), err
}

func hexOf(raws [][]byte) []string {
	texts := make([]string, len(raws))
	for i, raw := range raws {
		texts[i] = hex.EncodeToString(raw)
	}
	return texts
}

// Verdict says whether the node would take a transaction.
type Verdict struct {
	TxID, WitnessID chain.TxID
	Allowed         *bool // nil if it was not fully checked
	Reason          string
}

// IsAlreadyInMempool reports whether that is why the transaction is not Allowed.
func (v Verdict) IsAlreadyInMempool() bool {
	return strings.HasPrefix(v.Reason, "txn-already-in-mempool")
}

// MaxPackage is the most transactions that a node takes or tests together.
const MaxPackage = 25

// TestAccept gives a Verdict on each transaction, in order.
func (c *Client) TestAccept(ctx context.Context, raws [][]byte) (verdicts []Verdict, err error) {
	results, err := call[[]struct {
		TxID, WTxID  chain.TxID
		Allowed      *bool
		PackageError string `json:"package-error"`
		Details      string `json:"reject-details"`
		Reason       string `json:"reject-reason"`
	}](ctx, c, "testmempoolaccept", hexOf(raws), MaxFeeRate)
	for _, r := range results {
		verdicts = append(verdicts, Verdict{r.TxID, r.WTxID, r.Allowed, cmp.Or(r.PackageError, r.Details, r.Reason)})
	}
	return verdicts, err
}

// ExceedsMaxFeeRate reports whether MaxFeeRate is the reason for which a transaction or a package's member was refused.
func ExceedsMaxFeeRate(reason string) bool {
	return strings.HasPrefix(reason, "Fee exceeds maximum") || strings.HasPrefix(reason, "max feerate exceeded")
}

// ExceedsMaxBurn reports whether a broadcast's maxBurn is the reason for which it was refused.
func ExceedsMaxBurn(reason string) bool { return strings.Contains(reason, "maxburnamount") }

// CannotRelay reports whether a Rejection is about the node and not the transaction: it has no submitpackage, or its
// private broadcast has no Tor or a full queue.
func CannotRelay(err error) bool {
	reason, _ := Rejection(err)
	return hasCode(err, codeMethodNotFound) || strings.HasPrefix(reason, "-privatebroadcast") ||
		strings.HasPrefix(reason, "Private broadcast")
}

// Describe has the node lay a transaction out as its getrawtransaction would.
func (c *Client) Describe(ctx context.Context, raw []byte) (map[string]json.RawMessage, error) {
	features, err := c.Features(ctx)
	if err != nil {
		return nil, err
	}
	const mayHaveWitness = true // left to guess, Core can take a transaction with odd scripts for one with no inputs
	params := []any{hex.EncodeToString(raw), mayHaveWitness}
	if features.Btcd {
		params = params[:1]
	}
	return call[map[string]json.RawMessage](ctx, c, "decoderawtransaction", params...)
}
