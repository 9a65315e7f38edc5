package query

import (
	"context"
	"errors"

	"electrod/fetch"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/node"
)

// Outputs says what has become of outputs.
type Outputs struct{ view View }

// Outputs gives that part of the view.
func (v View) Outputs() Outputs { return Outputs{v} }

// OutputState is what has become of an output. A height in the mempool is -1 with an unconfirmed parent, or else 0.
type OutputState struct {
	Exists        bool
	FunderHeight  chain.Height
	Spent         bool
	Spender       chain.TxID
	SpenderHeight chain.Height
}

// OutputQuestion asks for an OutputState.
type OutputQuestion struct {
	chain.OutPoint
	// Script is the output's, as far as the asker knows. Outputs.State corrects it if it learns better.
	Script shortid.ScriptID
	// Earlier is the last answer, if there is one.
	Earlier OutputState

	kind     outputKind
	answered bool // in an earlier view, so a spend that is not in Earlier is recent
}

// outputKind is what the funding transaction has at an index. Its txid fixes that, so no reorg changes it.
type outputKind int

const (
	unknownOutput outputKind = iota // and Script is only a hint
	coinOutput
	unspendableOutput
	noOutput
)

// State needs the node only for an output that a block has spent, or that is no coin.
// Ask with the same question again to follow the output, which then costs only what is new.
func (o Outputs) State(ctx context.Context, q *OutputQuestion) (OutputState, error) {
	state, err := o.outputState(ctx, q)
	if err == nil {
		q.Earlier = state
		q.answered = true
	}
	return state, err
}

func (o Outputs) outputState(ctx context.Context, q *OutputQuestion) (OutputState, error) {
	if funder := o.view.pinned.Pool.Tx(q.TxID); funder != nil {
		script, exists := funder.OutputScript(q.Index)
		if !exists {
			return OutputState{}, nil
		}
		q.Script = script
		q.kind = coinOutput
		if script == (shortid.ScriptID{}) {
			q.kind = unspendableOutput
		}
		return o.withUnconfirmedSpender(OutputState{Exists: true, FunderHeight: funder.Height()}, q), nil
	}
	positions, err := o.view.pinned.Chain.FindTx(q.TxID)
	if err != nil || len(positions) == 0 {
		return OutputState{}, err
	}
	funder := positions[len(positions)-1] // a coinbase that was mined twice has replaced its first coins
	state := OutputState{Exists: true, FunderHeight: funder.Height}
	coin, err := o.view.pinned.Chain.Coin(o.view.pinned.Chain.Key().Coin(q.OutPoint))
	if err != nil {
		return OutputState{}, err
	}
	if coin != nil {
		q.Script = coin.Script
		q.kind = coinOutput
		return o.withUnconfirmedSpender(state, q), nil
	}
	spender, err := o.confirmedSpender(ctx, q, funder)
	switch {
	case err != nil || q.kind == noOutput:
		return OutputState{}, err
	case spender != nil:
		return state.spentBy(spender.ID, spender.Height), nil
	}
	return state, nil
}

func (s OutputState) spentBy(spender chain.TxID, height chain.Height) OutputState {
	s.Spent = true
	s.Spender = spender
	s.SpenderHeight = height
	return s
}

func (o Outputs) withUnconfirmedSpender(state OutputState, q *OutputQuestion) OutputState {
	spender := o.view.pinned.Pool.Spender(o.view.pinned.Chain.Key().Coin(q.OutPoint))
	if spender == nil {
		return state
	}
	return state.spentBy(spender.ID, spender.Height())
}

// confirmedSpender takes an output of a confirmed funder that is not among the coins. It gives nil if it never was.
func (o Outputs) confirmedSpender(ctx context.Context, q *OutputQuestion, funder TxPosition) (*TxPosition, error) {
	if q.Earlier.Spent {
		positions, err := o.view.pinned.Chain.FindTx(q.Earlier.Spender)
		if err != nil {
			return nil, err
		}
		if len(positions) > 0 {
			return &positions[0], nil
		}
	}
	if q.kind == unknownOutput {
		if spender, err := o.learnOutput(ctx, q, funder); spender != nil || err != nil {
			return spender, err
		}
	}
	if q.kind != coinOutput || funder.Height == 0 { // genesis has no coin
		return nil, nil
	}
	search := o.newSpenderSearch(q.TxID, &funder)
	find := search.findFromBothEnds
	if q.answered {
		find = search.findRecent
	}
	spender, err := find(ctx, q.Index, q.Script)
	if err != nil {
		return nil, err
	}
	return spender.Position, nil
}

// learnOutput reads the output from its transaction. If that is pruned, the hint may still lead to a transaction that
// has the output as an input, which proves the hint. It then gives that spender.
func (o Outputs) learnOutput(ctx context.Context, q *OutputQuestion, funder TxPosition) (*TxPosition, error) {
	atHand := o.view.WithoutDownloads()
	err := atHand.Outputs().readOutput(ctx, q)
	if !fetch.IsOutOfReach(err) {
		return nil, err
	}
	spender, err := atHand.Outputs().newSpenderSearch(q.TxID, &funder).findOldestFirst(ctx, q.Index, q.Script)
	switch {
	case err == nil:
		q.kind = coinOutput
		return spender.Position, nil
	case fetch.IsOutOfReach(err), errors.Is(err, ErrTooBusy):
		return nil, o.readOutput(ctx, q)
	}
	return nil, err
}

func (o Outputs) readOutput(ctx context.Context, q *OutputQuestion) error {
	return o.view.Txs().WithRecentTx(ctx, q.TxID, Prefetched{}, func(funder Tx) error {
		switch {
		case int(q.Index) >= len(funder.Outputs):
			q.kind = noOutput
		case funder.Outputs[q.Index].Unspendable():
			q.kind = unspendableOutput
		default:
			q.kind = coinOutput
			q.Script = o.view.ScriptID(chain.HashScript(funder.Outputs[q.Index].Script))
		}
		return nil
	})
}

// UnspentOutput is an output that neither a block nor the mempool spends.
type UnspentOutput struct {
	Value    chain.Amount
	Script   chain.ScriptHash
	Position *TxPosition // of its transaction; nil while that is unconfirmed
}

// Unspent gives nil for any other output. It needs no block that the node has pruned.
func (o Outputs) Unspent(ctx context.Context, out chain.OutPoint) (*UnspentOutput, error) {
	id := o.view.pinned.Chain.Key().Coin(out)
	coin, err := o.view.pinned.Chain.Coin(id)
	unconfirmed := o.view.pinned.Pool.Tx(out.TxID) != nil
	if err != nil || (coin == nil && !unconfirmed) || o.view.pinned.Pool.Spender(id) != nil {
		return nil, err
	}
	found, err := o.view.WithoutDownloads().Outputs().unspentInTx(ctx, out)
	if !fetch.IsOutOfReach(err) {
		return found, err
	}
	coins, err := o.view.Txs().NodesCoins(ctx, []chain.OutPoint{out})
	if err != nil && !node.Declined(err) {
		return nil, err
	}
	output, known := coins[out]
	if !known { // a block that the view lacks has spent it
		return o.unspentInTx(ctx, out)
	}
	position, err := o.view.Position(out.TxID)
	return &UnspentOutput{output.Value, chain.HashScript(output.Script), position}, err
}

func (o Outputs) unspentInTx(ctx context.Context, out chain.OutPoint) (found *UnspentOutput, err error) {
	err = o.view.Txs().WithRecentTx(ctx, out.TxID, Prefetched{}, func(tx Tx) error {
		if int(out.Index) < len(tx.Outputs) && !tx.Outputs[out.Index].Unspendable() {
			output := tx.Outputs[out.Index]
			found = &UnspentOutput{output.Value, chain.HashScript(output.Script), tx.Position}
		}
		return nil
	})
	return found, err
}
