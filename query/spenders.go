package query

import (
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store"
)

const (
	// maxCandidates bounds the transactions that one call fetches in search of spenders. The index knows which
	// transactions spend from a script, but not which coin each takes.
	maxCandidates = 2000
	// searchCost is the memory that a search takes for each output.
	searchCost size.Bytes = 300
)

// ErrTooBusy ends a search that has reached maxCandidates.
var ErrTooBusy = newError(TooCostly, "an output is spent, but its address is too busy to find by what: "+
	"more than %d transactions would have to be read", maxCandidates)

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
	return v.newSpenderSearch(tx).find(ctx, index)
}

// Spenders finds the Spender of each output of tx. Their memory stays reserved.
func (v View) Spenders(ctx context.Context, tx Tx) ([]*Spender, error) {
	if err := v.meter.Reserve(searchCost * size.Bytes(len(tx.Outputs))); err != nil {
		return nil, err
	}
	search := v.newSpenderSearch(tx)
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

// spenderSearch fetches each candidate once, and reads each script's histories once.
type spenderSearch struct {
	view    View
	tx      Tx
	found   map[chain.OutIndex]*Spender
	fetched map[chain.TxID]bool
	// later has the confirmed candidates of a script that are yet to be tried.
	later map[shortid.ScriptID][]chain.TxID
}

func (v View) newSpenderSearch(tx Tx) *spenderSearch {
	return &spenderSearch{
		view:    v,
		tx:      tx,
		found:   map[chain.OutIndex]*Spender{},
		fetched: map[chain.TxID]bool{},
		later:   map[shortid.ScriptID][]chain.TxID{},
	}
}

func (s *spenderSearch) find(ctx context.Context, index chain.OutIndex) (*Spender, error) {
	if err := s.view.Yield(); err != nil {
		return nil, err
	}
	output := s.tx.Outputs[index]
	inGenesis := s.tx.Position != nil && s.tx.Position.Height == 0
	if s.found[index] != nil || output.Unspendable() || inGenesis {
		return s.found[index], nil
	}
	script := s.view.ScriptID(chain.HashScript(output.Script))
	coin := s.view.pinned.Chain.Key().Coin(chain.OutPoint{TxID: s.tx.ID, Index: index})
	if spender := s.view.pinned.Pool.Spender(coin); spender != nil {
		_, err := s.try(ctx, []chain.TxID{spender.ID}, index)
		return s.found[index], err
	}
	if s.tx.Position == nil {
		return nil, nil
	}
	unspent, err := s.view.pinned.Chain.Coin(coin)
	if unspent != nil || err != nil {
		return nil, err
	}
	candidates, err := s.laterSpends(script)
	if err != nil {
		return nil, err
	}
	s.later[script], err = s.try(ctx, candidates, index)
	return s.found[index], err
}

// try fetches candidates, ever more at a time, until one spends the output. It gives those that it did not need.
func (s *spenderSearch) try(ctx context.Context, candidates []chain.TxID, index chain.OutIndex) ([]chain.TxID, error) {
	for count := 1; s.found[index] == nil; count = min(2*count, PrefetchCount) {
		var group []chain.TxID
		for len(candidates) > 0 && len(group) < count && len(s.fetched) < maxCandidates {
			id := candidates[0]
			candidates = candidates[1:]
			if !s.fetched[id] {
				s.fetched[id] = true
				group = append(group, id)
			}
		}
		if len(group) == 0 {
			return nil, ErrTooBusy
		}
		if err := s.view.eachTx(ctx, group, s.noteSpends); err != nil {
			return nil, err
		}
	}
	return candidates, nil
}

func (s *spenderSearch) noteSpends(candidate Tx) error {
	for i, in := range candidate.Inputs {
		if in.TxID == s.tx.ID {
			s.found[in.Index] = &Spender{candidate.ID, i, candidate.Position}
		}
	}
	return nil
}

// laterSpends lists the confirmed transactions after s.tx that spend from a script, as far as they could be fetched.
func (s *spenderSearch) laterSpends(script shortid.ScriptID) (ids []chain.TxID, err error) {
	if known, ok := s.later[script]; ok {
		return known, nil
	}
	after := s.tx.Position
	rows := scan{view: s.view}
	err = s.view.pinned.Chain.History(script, after.Height, s.view.Tip().Height+1, func(e store.HistoryEntry) error {
		if e.Role&store.Spends == 0 || e.Num <= after.Num {
			return rows.step()
		}
		ids = append(ids, e.ID)
		if len(ids) == maxCandidates {
			return errEnough
		}
		return rows.step()
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return ids, s.view.meter.Reserve(size.Bytes(cap(ids) * len(chain.TxID{})))
}
