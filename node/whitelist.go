package node

import (
	"context"
	"encoding/json"
)

// The RPC methods that electrod calls on Core and Knots. docs/setup.md lists them for rpcwhitelist.
var (
	// NeededMethods are those without which some of a wallet's requests fail.
	NeededMethods = []string{
		"decoderawtransaction", "estimatesmartfee", "getbestblockhash", "getblock", "getblockchaininfo", "getblockhash",
		"getblockheader", "getmempoolinfo", "getrawmempool", "getrawtransaction", "sendrawtransaction",
	}
	// OptionalMethods are those without which electrod is slower, checks less, or lacks what few wallets use.
	OptionalMethods = []string{
		"getchainstates", "getchaintxstats", "getconnectioncount", "getdeploymentinfo", "getindexinfo", "getnetworkinfo",
		"getprivatebroadcastinfo", "gettxout", "gettxoutsetinfo", "getzmqnotifications", "submitpackage",
		"testmempoolaccept",
	}
)

// ForbiddenAmong lists the methods that the node's rpcwhitelist lacks. It runs none of them: each is called with more
// parameters than any takes, and the node looks at its whitelist first.
func (c *Client) ForbiddenAmong(ctx context.Context, methods []string) (forbidden []string, err error) {
	tooMany := make([]any, 32)
	for _, method := range methods {
		_, err := call[json.RawMessage](ctx, c, method, tooMany...)
		switch {
		case FaultOf(err) == Forbidden:
			forbidden = append(forbidden, method)
		case err != nil && FaultOf(err) != Refused:
			return nil, err
		}
	}
	return forbidden, nil
}

// ZMQAddresses lists where the node publishes any topic, spelt as in its settings.
// offered is false if it was built without ZMQ, or will not say.
func (n Notifier) ZMQAddresses(ctx context.Context) (addresses []string, offered bool, err error) {
	notifiers, err := call[[]struct{ Address string }](ctx, n.client, "getzmqnotifications")
	if Declined(err) {
		return nil, false, nil
	}
	for _, notifier := range notifiers {
		addresses = append(addresses, notifier.Address)
	}
	return addresses, true, err
}
