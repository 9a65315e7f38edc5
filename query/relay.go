package query

import (
	"context"

	"electrod/internal/chain"
	"electrod/node"
)

// RelayPolicy is what electrod adds to the node's own rules for a broadcast.
type RelayPolicy struct {
	// MaxBurn is the most that a transaction may pay to outputs that can never be spent.
	MaxBurn chain.Amount
	// PublicPackages lets packages through to a node that broadcasts privately, which it cannot do for them.
	PublicPackages bool
}

func (p RelayPolicy) burnsTooMuch(tx *chain.Tx) bool {
	left := p.MaxBurn
	for _, out := range tx.Outputs {
		if !out.Unspendable() || out.Value < 0 { // the node refuses the second
			continue
		}
		if out.Value > left {
			return true
		}
		left -= out.Value
	}
	return false
}

func (p RelayPolicy) errBurn() error {
	const text = "max-burn-exceeded: this server relays nothing that pays over %d satoshis to outputs that can never " +
		"be spent; its operator can raise broadcast.max_burn"
	return Errorf(Declined, text, p.MaxBurn)
}

var errPublicPackage = Errorf(Declined, "the server's Bitcoin node may be set to broadcast privately, and would "+
	"announce a package to all its peers; its operator can set broadcast.public_packages")

func (p RelayPolicy) checkPackagesAllowed(ctx context.Context, n *node.Client) error {
	if p.PublicPackages {
		return nil
	}
	private, err := n.Relay().MayBroadcastPrivately(ctx)
	if private {
		return errPublicPackage
	}
	return err
}

// errFeeTooHigh starts with the words for which Electrum has advice.
var errFeeTooHigh = Errorf(Declined, "max-fee-exceeded: this server relays nothing that pays over %.0f sat/vB",
	float64(node.MaxFeeRate)*1e5)

// asRejection tells the node's refusal of a broadcast from its failure to answer.
func (p RelayPolicy) asRejection(err error) error {
	reason, refused := node.Rejection(err)
	switch {
	case !refused:
		return err
	case node.ExceedsMaxFeeRate(reason):
		return errFeeTooHigh
	case node.ExceedsMaxBurn(reason): // which also counts scripts that cannot be parsed
		return p.errBurn()
	case node.CannotRelay(err):
		return Errorf(Declined, "the server's Bitcoin node cannot relay this: %s", reason)
	}
	return &Rejection{node.RejectionCode(err), reason}
}
