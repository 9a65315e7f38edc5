package node

import (
	"context"
	"encoding/json"

	"electrod/internal/chain"
)

// otherRulesCure also fits a test network, on which Knots has forked too.
const otherRulesCure = "use Bitcoin Core, or a Bitcoin Knots from before 29.3.knots20260508"

// checkRules fails with WrongChain if the node follows the chain that Bitcoin Knots has split off, or will once it
// gets that far. A node that will not say is taken to follow Bitcoin.
func (p prober) checkRules(ctx context.Context) error {
	if p.client.network != chain.Regtest { // where a fork is only ever a test's
		if err := p.checkDeployments(ctx); err != nil {
			return err
		}
	}
	best, err := call[chain.BlockHash](ctx, p.client, "getbestblockhash")
	if err == nil {
		err = p.checkHeaderSize(ctx, best)
	}
	if Declined(err) {
		return nil
	}
	return err
}

func (p prober) checkDeployments(ctx context.Context) error {
	info, err := call[struct {
		Blake2b     *struct{ Height chain.Height }
		Deployments map[string]json.RawMessage
	}](ctx, p.client, "getdeploymentinfo")
	switch {
	case Declined(err):
		return nil
	case info.Blake2b != nil:
		const text = "does not follow Bitcoin: it is a Bitcoin Knots that leaves for a BLAKE2b chain at block %d; %s"
		return p.client.conn.fail(WrongChain, text, info.Blake2b.Height, otherRulesCure)
	case info.Deployments["reduced_data"] != nil && p.client.network == chain.Mainnet:
		const text = "does not follow Bitcoin: it enforces BIP 110, and so leaves the chain at block %d; %s"
		return p.client.conn.fail(WrongChain, text, KnotsForkHeight, otherRulesCure)
	}
	return err
}

func (p prober) checkHeaderSize(ctx context.Context, hash chain.BlockHash) error {
	header, err := call[hexBytes](ctx, p.client, "getblockheader", hash, false)
	if len(header) <= chain.HeaderSize {
		return err
	}
	const text = "does not follow Bitcoin: its headers have %d bytes, as those of Bitcoin Knots's BLAKE2b chain do; %s"
	return p.client.conn.fail(WrongChain, text, len(header), otherRulesCure)
}
