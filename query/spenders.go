package query

import (
	"context"
	"errors"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// maxCandidates bounds the transactions that one call fetches in search of spenders. The index knows which
// transactions spend from a script, but not which coin each takes.
const maxCandidates = 2000

// Spender is the input that spends an output.
type Spender struct {
	TxID     chain.TxID
	Input    int
	Position *TxPosition // nil while it is unconfirmed
}

// Spender finds what spends an output of tx. It gives nil if nothing does, or if there is no such output.
func (v View) Spender(ctx context.Context, tx Tx, index chain.OutIndex) (*Spender, error) {
	if int(index) >= len(tx.Outputs) {
		return nil, nil
	}
	search := spenderSearch{v, tx, maxCandidates}
	return search.find(ctx, index)
}

// Spenders finds the Spender of each output of tx.
func (v View) Spenders(ctx context.Context, tx Tx) ([]*Spender, error) {
	search := spenderSearch{v, tx, maxCandidates}
	spenders := make([]*Spender, len(tx.Outputs))
	for i := range spenders {
		spender, err := search.find(ctx, chain.OutIndex(i))
		if err != nil {
			return nil, err
		}
		spenders[i] = spender
	}
	return spenders, nil
}

type spenderSearch struct {
	view      View
	tx        Tx
	allowance int // of transactions still to be fetched
}

func (s *spenderSearch) find(ctx context.Context, index chain.OutIndex) (found *Spender, err error) {
	if err := s.view.meter.Yield(); err != nil {
		return nil, err
	}
	out := chain.OutPoint{TxID: s.tx.ID, Index: index}
	candidates, err := s.candidates(out)
	if err != nil || len(candidates) == 0 {
		return nil, err
	}
	err = s.view.eachTx(ctx, candidates, func(candidate Tx) error {
		s.allowance--
		input := slices.Index(candidate.Inputs, out)
		if input < 0 {
			return nil
		}
		found = &Spender{candidate.ID, input, candidate.Position}
		return errEnough
	})
	if found != nil {
		return found, nil
	}
	if err != nil {
		return nil, err
	}
	return nil, newError(TooCostly, "output %d is spent, but its address is too busy to find by what: "+
		"more than %d transactions would have to be read", index, maxCandidates)
}

// candidates lists transactions of which the spender is one, unless there are too many. None means unspent.
func (s *spenderSearch) candidates(out chain.OutPoint) ([]chain.TxID, error) {
	output := s.tx.Outputs[out.Index]
	inGenesis := s.tx.Position != nil && s.tx.Position.Height == 0
	if output.Unspendable() || inGenesis {
		return nil, nil
	}
	script := s.view.ScriptID(chain.HashScript(output.Script))
	coin := s.view.pinned.Chain.Key().Coin(out)
	unconfirmed := s.unconfirmedSpenders(script, coin)
	if len(unconfirmed) > 0 || s.tx.Position == nil {
		return unconfirmed, nil
	}
	unspent, err := s.view.pinned.Chain.Coin(coin)
	if unspent != nil || err != nil {
		return nil, err
	}
	return s.laterSpends(script)
}

func (s *spenderSearch) unconfirmedSpenders(script shortid.ScriptID, coin shortid.CoinID) (ids []chain.TxID) {
	for _, tx := range s.view.pinned.Pool.History(script) {
		tx.EachSpent(script, func(spent shortid.CoinID) {
			if spent == coin {
				ids = append(ids, tx.ID)
			}
		})
	}
	return ids
}

// laterSpends lists the confirmed transactions after s.tx that spend from a script, as far as the allowance goes.
func (s *spenderSearch) laterSpends(script shortid.ScriptID) (ids []chain.TxID, err error) {
	after := s.tx.Position
	rows := scan{meter: s.view.meter}
	err = s.view.pinned.Chain.History(script, after.Height, s.view.Tip().Height+1, func(e store.HistoryEntry) error {
		if e.Role&store.Spends == 0 || e.Num <= after.Num {
			return rows.step()
		}
		ids = append(ids, e.ID)
		if len(ids) >= s.allowance {
			return errEnough
		}
		return rows.step()
	})
	if errors.Is(err, errEnough) {
		return ids, nil
	}
	return ids, err
}
