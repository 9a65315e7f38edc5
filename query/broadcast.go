package query

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"electrod/internal/chain"
	"electrod/node"
)

// MaxPackage is the most transactions that are broadcast or tested together.
const MaxPackage = node.MaxPackage

// Relay hands the node transactions, and asks it what they should pay.
type Relay struct{ view View }

// Relay gives that part of the view.
func (v View) Relay() Relay { return Relay{v} }

// Broadcast hands the node a transaction, and waits until views acquired from then on hold it. The call and the
// wait share one deadline. If that passes during the wait it still succeeds: the node has the transaction, and the
// wallet must be told so. A node with privatebroadcast keeps it out of its mempool until a peer sends it back, and that
// is not waited for.
func (r Relay) Broadcast(ctx context.Context, tx *chain.Tx) error {
	s := r.view.service
	if s.relay.burnsTooMuch(tx) {
		return s.relay.errBurn()
	}
	r.view.meter.BeforeWait()
	ctx, cancel := context.WithTimeout(ctx, node.Patience)
	defer cancel()
	send := func(ctx context.Context) (any, error) {
		return nil, s.node.Relay().Broadcast(ctx, tx.Raw, s.relay.MaxBurn)
	}
	if _, err := node.QueuedFirst(ctx, s.node, r.view.who, send); err != nil {
		return s.relay.asRejection(r.view.noteFailure(err))
	}
	s.live.Load().follower.WaitVisible(ctx, tx.ID)
	return nil
}

// PackageResult is what became of a package.
type PackageResult struct {
	Success  bool
	Accepted []chain.TxID
	Refused  []Refusal       // in the package's order
	Verdict  json.RawMessage // the node's, as it sent it
}

// Refusal is the node's reason for not taking a transaction of a package.
type Refusal struct {
	TxID   chain.TxID
	Reason string
}

// BroadcastPackage is Broadcast for a child with its parents. The node may take only some of them.
func (r Relay) BroadcastPackage(ctx context.Context, txs []*chain.Tx) (PackageResult, error) {
	s := r.view.service
	if slices.ContainsFunc(txs, s.relay.burnsTooMuch) {
		return PackageResult{}, s.relay.errBurn()
	}
	r.view.meter.BeforeWait()
	ctx, cancel := context.WithTimeout(ctx, node.Patience)
	defer cancel()
	verdict, err := node.QueuedFirst(ctx, s.node, r.view.who, func(ctx context.Context) (json.RawMessage, error) {
		if err := s.relay.checkPackagesAllowed(ctx, s.node); err != nil {
			return nil, err
		}
		return s.node.Relay().BroadcastPackage(ctx, rawsOf(txs), s.relay.MaxBurn)
	})
	if err != nil {
		return PackageResult{}, s.relay.asRejection(r.view.noteFailure(err))
	}
	result, err := readVerdict(verdict, txs)
	// Waiting for a transaction that never comes would cost a listing of the node's whole mempool.
	if len(result.Accepted) > 0 {
		s.live.Load().follower.WaitVisible(ctx, result.Accepted...)
	}
	return result, err
}

func readVerdict(verdict json.RawMessage, txs []*chain.Tx) (PackageResult, error) {
	var parsed struct {
		Message     string                                `json:"package_msg"`
		ByWitnessID map[chain.TxID]struct{ Error string } `json:"tx-results"`
	}
	if err := json.Unmarshal(verdict, &parsed); err != nil {
		return PackageResult{}, fmt.Errorf("reading the node's verdict on a package: %w", err)
	}
	result := PackageResult{Success: parsed.Message == "success", Verdict: verdict}
	for _, tx := range txs {
		outcome, listed := parsed.ByWitnessID[tx.WitnessID()]
		switch {
		case node.ExceedsMaxFeeRate(outcome.Error):
			result.Refused = append(result.Refused, Refusal{tx.ID, errFeeTooHigh.Message})
		// For a fault of the package as a whole, Knots lists no member, and Core gives each the same empty words.
		case !listed && !result.Success, outcome.Error == "package-not-validated":
			result.Refused = append(result.Refused, Refusal{tx.ID, parsed.Message})
		case outcome.Error != "":
			result.Refused = append(result.Refused, Refusal{tx.ID, outcome.Error})
		case listed:
			result.Accepted = append(result.Accepted, tx.ID)
		}
	}
	return result, nil
}

// Rejection is an Error of the kind Rejected, with the node's code.
type Rejection struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (r *Rejection) Error() string { return r.Message }
func (r *Rejection) Unwrap() error { return &Error{Rejected, r.Message} }
