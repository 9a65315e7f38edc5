package query

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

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
var ErrTooBusy = Errorf(TooCostly, "an output is spent, but its address is too busy to find by what: "+
	"more than %d transactions would have to be read", maxCandidates)

// Spender is the input that spends an output.
type Spender struct {
	TxID     chain.TxID
	Input    int
	Position *TxPosition // nil while it is unconfirmed
}

// Spender finds what spends an output. It gives nil if nothing does, or if there is no such output.
// It needs the output's own transaction only if a block has spent it.
func (o Outputs) Spender(ctx context.Context, out chain.OutPoint) (*Spender, error) {
	position, err := o.view.Position(out.TxID)
	if err != nil {
		return nil, Ignoring(err, ErrTxNotFound)
	}
	search := o.newSpenderSearch(out.TxID, position)
	settled, err := search.findUnconfirmed(ctx, out.Index)
	if settled || err != nil {
		return search.found[out.Index], err
	}
	funder, err := o.view.Txs().Get(ctx, out.TxID)
	if err != nil || int(out.Index) >= len(funder.Outputs) {
		return nil, err
	}
	return search.find(ctx, out.Index, funder.Outputs[out.Index])
}

// Spenders finds the Spender of each output of tx. Their memory stays reserved.
func (o Outputs) Spenders(ctx context.Context, tx Tx) ([]*Spender, error) {
	if err := o.view.meter.Reserve(searchCost * size.Bytes(len(tx.Outputs))); err != nil {
		return nil, err
	}
	search := o.newSpenderSearch(tx.ID, tx.Position)
	spenders := make([]*Spender, len(tx.Outputs))
	for i := range spenders {
		spender, err := search.find(ctx, chain.OutIndex(i), tx.Outputs[i])
		if err != nil {
			return nil, err
		}
		spenders[i] = spender
	}
	return spenders, nil
}

// spenderSearch looks for the spenders of one transaction's outputs. It fetches each candidate once, and takes
// it for the spender only if it has the input.
type spenderSearch struct {
	view     View
	funder   chain.TxID
	position *TxPosition // of the funder; nil while that is unconfirmed
	limit    int         // on the candidates that are fetched

	found   map[chain.OutIndex]*Spender
	fetched map[chain.TxID]bool
	pruned  error // why a candidate could not be had, if one could not
	// later has the confirmed candidates of a script that are yet to be tried.
	later map[shortid.ScriptID][]chain.TxID
}

func (o Outputs) newSpenderSearch(funder chain.TxID, position *TxPosition) *spenderSearch {
	return &spenderSearch{
		view:     o.view,
		funder:   funder,
		position: position,
		limit:    maxCandidates,
		found:    map[chain.OutIndex]*Spender{},
		fetched:  map[chain.TxID]bool{},
		later:    map[shortid.ScriptID][]chain.TxID{},
	}
}

func (s *spenderSearch) find(ctx context.Context, index chain.OutIndex, output chain.Output) (*Spender, error) {
	if err := s.view.Yield(); err != nil {
		return nil, err
	}
	if s.found[index] != nil || output.Unspendable() {
		return s.found[index], nil
	}
	settled, err := s.findUnconfirmed(ctx, index)
	if settled || err != nil {
		return s.found[index], err
	}
	return s.findOldestFirst(ctx, index, s.view.ScriptID(chain.HashScript(output.Script)))
}

// findUnconfirmed settles any output that no block has spent, but for one that is no coin.
func (s *spenderSearch) findUnconfirmed(ctx context.Context, index chain.OutIndex) (settled bool, err error) {
	coin := s.view.pinned.Chain.Key().Coin(chain.OutPoint{TxID: s.funder, Index: index})
	if spender := s.view.pinned.Pool.Spender(coin); spender != nil {
		_, err := s.try(ctx, []chain.TxID{spender.ID}, index)
		if err == nil && s.found[index] == nil {
			err = ErrTooBusy
		}
		return true, err
	}
	if s.position == nil || s.position.Height == 0 { // genesis has no coin
		return true, nil
	}
	unspent, err := s.view.pinned.Chain.Coin(coin)
	return unspent != nil, err
}

// findOldestFirst looks for a confirmed spender among those that spend from a script.
func (s *spenderSearch) findOldestFirst(
	ctx context.Context, index chain.OutIndex, script shortid.ScriptID,
) (_ *Spender, err error) {
	candidates, listed := s.later[script]
	if !listed {
		candidates, err = s.spendsIn(script, s.position.Height, s.view.Tip().Height+1)
		if err != nil {
			return nil, err
		}
	}
	s.later[script], err = s.try(ctx, candidates, index)
	return s.outcome(index, err)
}

// findFromBothEnds also finds a recent spend from a busy script, as a subscriber that has connected again needs.
func (s *spenderSearch) findFromBothEnds(
	ctx context.Context, index chain.OutIndex, script shortid.ScriptID,
) (*Spender, error) {
	spender, err := s.findOldestFirst(ctx, index, script)
	if !errors.Is(err, ErrTooBusy) {
		return spender, err
	}
	s.limit += maxCandidates
	return s.findNewestFirst(ctx, index, script)
}

// findRecent is for an output that was unspent not long ago. It costs about what the blocks since then hold of
// the script, and so needs no limit.
func (s *spenderSearch) findRecent(
	ctx context.Context, index chain.OutIndex, script shortid.ScriptID,
) (*Spender, error) {
	s.limit = math.MaxInt
	return s.findNewestFirst(ctx, index, script)
}

func (s *spenderSearch) findNewestFirst(
	ctx context.Context, index chain.OutIndex, script shortid.ScriptID,
) (*Spender, error) {
	to := s.view.Tip().Height + 1
	for span := chain.Height(1); to > s.position.Height && s.found[index] == nil && len(s.fetched) < s.limit; span *= 2 {
		candidates, err := s.spendsIn(script, to-span, to)
		if err != nil {
			return nil, err
		}
		slices.Reverse(candidates)
		if _, err := s.try(ctx, candidates, index); err != nil {
			return nil, err
		}
		to -= span
	}
	return s.outcome(index, nil)
}

func (s *spenderSearch) outcome(index chain.OutIndex, err error) (*Spender, error) {
	if err != nil || s.found[index] != nil {
		return s.found[index], err
	}
	return nil, cmp.Or[error](s.pruned, ErrTooBusy)
}

// try fetches candidates, ever more at a time, until one spends the output. It gives those that it did not need.
func (s *spenderSearch) try(ctx context.Context, candidates []chain.TxID, index chain.OutIndex) ([]chain.TxID, error) {
	missed := func(_ chain.TxID, cause error) { s.pruned = cmp.Or(s.pruned, cause) }
	for count := 1; s.found[index] == nil; count = min(2*count, PrefetchCount) {
		var group []chain.TxID
		for len(candidates) > 0 && len(group) < count && len(s.fetched) < s.limit {
			id := candidates[0]
			candidates = candidates[1:]
			if !s.fetched[id] {
				s.fetched[id] = true
				group = append(group, id)
			}
		}
		if len(group) == 0 {
			break
		}
		if err := s.view.Txs().EachInReach(ctx, group, s.noteSpends, missed); err != nil {
			return nil, err
		}
	}
	return candidates, nil
}

func (s *spenderSearch) noteSpends(candidate Tx) error {
	for i, in := range candidate.Inputs {
		if in.TxID == s.funder {
			s.found[in.Index] = &Spender{candidate.ID, i, candidate.Position}
		}
	}
	return nil
}

// spendsIn lists the transactions after the funder that spend from a script in a range of blocks, up to the limit.
func (s *spenderSearch) spendsIn(script shortid.ScriptID, from, to chain.Height) (ids []chain.TxID, err error) {
	rows := s.view.CountRows()
	err = s.view.pinned.Chain.History(script, max(from, s.position.Height), to, func(e store.HistoryEntry) error {
		if e.Role&store.Spends == 0 || e.Num <= s.position.Num {
			return rows.Step()
		}
		ids = append(ids, e.ID)
		if len(ids) == s.limit {
			return errEnough
		}
		return rows.Step()
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return ids, s.view.meter.Reserve(size.Bytes(cap(ids) * len(chain.TxID{})))
}
