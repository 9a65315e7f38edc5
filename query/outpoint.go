package query

import (
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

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
	// Script is the output's, as far as the asker knows. OutputState corrects it if it learns better.
	Script shortid.ScriptID
	// Earlier is an earlier answer, if there is one. Its spender is tried first.
	Earlier OutputState
}

// OutputState needs the node only for an output that a block has spent, or that is no coin.
func (v View) OutputState(ctx context.Context, q *OutputQuestion) (OutputState, error) {
	if funder := v.pinned.Pool.Tx(q.TxID); funder != nil {
		script, exists := funder.OutputScript(q.Index)
		if !exists {
			return OutputState{}, nil
		}
		q.Script = script
		return v.withUnconfirmedSpender(OutputState{Exists: true, FunderHeight: funder.Height()}, q), nil
	}
	positions, err := v.pinned.Chain.FindTx(q.TxID)
	if err != nil || len(positions) == 0 {
		return OutputState{}, err
	}
	funder := positions[len(positions)-1] // a coinbase that was mined twice has replaced its first coins
	state := OutputState{Exists: true, FunderHeight: funder.Height}
	coin, err := v.pinned.Chain.Coin(v.pinned.Chain.Key().Coin(q.OutPoint))
	if err != nil {
		return OutputState{}, err
	}
	if coin != nil {
		q.Script = coin.Script
		return v.withUnconfirmedSpender(state, q), nil
	}
	spender, err := v.evidentSpender(q, funder)
	if err != nil {
		return OutputState{}, err
	}
	if spender != nil {
		return state.spentBy(spender.ID, spender.Height), nil
	}
	return v.searchedState(ctx, q, funder)
}

func (s OutputState) spentBy(spender chain.TxID, height chain.Height) OutputState {
	s.Spent = true
	s.Spender = spender
	s.SpenderHeight = height
	return s
}

func (v View) withUnconfirmedSpender(state OutputState, q *OutputQuestion) OutputState {
	spender := v.pinned.Pool.Spender(v.pinned.Chain.Key().Coin(q.OutPoint))
	if spender == nil {
		return state
	}
	return state.spentBy(spender.ID, spender.Height())
}

// evidentSpender finds a confirmed spender without the node, or gives nil.
func (v View) evidentSpender(q *OutputQuestion, funder TxPosition) (*TxPosition, error) {
	if q.Earlier.Spent {
		positions, err := v.pinned.Chain.FindTx(q.Earlier.Spender)
		if err != nil || len(positions) > 0 {
			return firstOf(positions), err
		}
	}
	// Only the funder itself shows that the asker has the right script and index. It is believed if that is pruned.
	if funder.Height >= v.service.node.LastFeatures().PruneHeight {
		return nil, nil
	}
	var funded bool
	var spends []TxPosition
	rows := scan{view: v}
	err := v.pinned.Chain.History(q.Script, funder.Height, v.Tip().Height+1, func(e store.HistoryEntry) error {
		funded = funded || (e.Num == funder.Num && e.Role&store.Funds != 0)
		if e.Num > funder.Num && e.Role&store.Spends != 0 {
			spends = append(spends, e.TxPosition)
		}
		if len(spends) > 1 {
			return errEnough
		}
		return rows.step()
	})
	if errors.Is(err, errEnough) || (err == nil && !funded) {
		return nil, nil
	}
	return firstOf(spends), err
}

func firstOf(positions []TxPosition) *TxPosition {
	if len(positions) == 0 {
		return nil
	}
	return &positions[0]
}

// searchedState reads the funder, and the transactions that may spend its output.
func (v View) searchedState(ctx context.Context, q *OutputQuestion, at TxPosition) (state OutputState, err error) {
	err = v.WithRecentTx(ctx, q.TxID, Prefetched{}, func(funder Tx) error {
		if int(q.Index) >= len(funder.Outputs) {
			return nil
		}
		q.Script = v.ScriptID(chain.HashScript(funder.Outputs[q.Index].Script))
		state = OutputState{Exists: true, FunderHeight: at.Height}
		funder.Position = &at
		spender, err := v.Spender(ctx, funder, q.Index)
		if spender != nil {
			state = state.spentBy(spender.TxID, spender.Position.Height)
		}
		return err
	})
	return state, err
}

// UnspentOutput is an output that neither a block nor the mempool spends.
type UnspentOutput struct {
	Value    chain.Amount
	Script   chain.ScriptHash
	Position *TxPosition // of its transaction; nil while that is unconfirmed
}

// UnspentOutput gives nil for any other output.
func (v View) UnspentOutput(ctx context.Context, out chain.OutPoint) (found *UnspentOutput, err error) {
	id := v.pinned.Chain.Key().Coin(out)
	coin, err := v.pinned.Chain.Coin(id)
	unconfirmed := v.pinned.Pool.Tx(out.TxID) != nil
	if err != nil || (coin == nil && !unconfirmed) || v.pinned.Pool.Spender(id) != nil {
		return nil, err
	}
	err = v.WithRecentTx(ctx, out.TxID, Prefetched{}, func(tx Tx) error {
		if int(out.Index) < len(tx.Outputs) && !tx.Outputs[out.Index].Unspendable() {
			output := tx.Outputs[out.Index]
			found = &UnspentOutput{output.Value, chain.HashScript(output.Script), tx.Position}
		}
		return nil
	})
	return found, err
}
