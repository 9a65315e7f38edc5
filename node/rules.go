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
func (c *Client) checkRules(ctx context.Context) error {
	if c.network != chain.Regtest { // where a fork is only ever a test's
		if err := c.checkDeployments(ctx); err != nil {
			return err
		}
	}
	best, err := call[chain.BlockHash](ctx, c, "getbestblockhash")
	if err == nil {
		err = c.checkHeaderSize(ctx, best)
	}
	if Declined(err) {
		return nil
	}
	return err
}

func (c *Client) checkDeployments(ctx context.Context) error {
	info, err := call[struct {
		Blake2b     *struct{ Height chain.Height }
		Deployments map[string]json.RawMessage
	}](ctx, c, "getdeploymentinfo")
	switch {
	case Declined(err):
		return nil
	case info.Blake2b != nil:
		const text = "does not follow Bitcoin: it is a Bitcoin Knots that leaves for a BLAKE2b chain at block %d; %s"
		return c.fail(WrongChain, text, info.Blake2b.Height, otherRulesCure)
	case info.Deployments["reduced_data"] != nil && c.network == chain.Mainnet:
		const text = "does not follow Bitcoin: it enforces BIP 110, and so leaves the chain at block %d; %s"
		return c.fail(WrongChain, text, KnotsForkHeight, otherRulesCure)
	}
	return err
}

func (c *Client) checkHeaderSize(ctx context.Context, hash chain.BlockHash) error {
	header, err := call[hexBytes](ctx, c, "getblockheader", hash, false)
	if len(header) <= chain.HeaderSize {
		return err
	}
	const text = "does not follow Bitcoin: its headers have %d bytes, as those of Bitcoin Knots's BLAKE2b chain do; %s"
	return c.fail(WrongChain, text, len(header), otherRulesCure)
}
