package store

import (
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// Role says what a transaction does to a script: either bit, or both.
type Role uint8

// The two roles.
const (
	Funds Role = 1 << iota
	Spends
)

// HistoryEntry is one transaction in a script's history.
type HistoryEntry struct {
	TxPosition
	Role Role
}

var errEndOfRange = errors.New("end of range")

// History visits a script's transactions in blocks from..to-1, in chain order.
// A txid that was mined twice is visited only at its first place, since
// Electrum rejects a history with repeats.
func (s *Snapshot) History(id shortid.ScriptID, from, to chain.Height, visit func(HistoryEntry) error) error {
	from = max(from, 0)
	to = min(to, s.Tip().Height+1)
	if from >= to {
		return nil
	}
	table := txidReader{snap: s}
	err := scriptPostings.each(s, id[:], s.blocks[from], func(e page.Entry) error {
		if e.Num() >= s.blocks[to] {
			return errEndOfRange
		}
		tx, err := table.at(e.Num())
		if err != nil {
			return err
		}
		repeat, err := s.isRepeat(tx)
		if repeat || err != nil {
			return err
		}
		return visit(HistoryEntry{tx, Role(e.Flags())})
	})
	if errors.Is(err, errEndOfRange) {
		return nil
	}
	return err
}

// isRepeat reports whether tx was also mined earlier, as only a coinbase can be.
func (s *Snapshot) isRepeat(tx TxPosition) (bool, error) {
	if tx.Pos != 0 {
		return false, nil
	}
	places, err := s.FindTx(tx.ID)
	return len(places) > 0 && places[0].Num < tx.Num, err
}

func (s *Snapshot) entriesIn(id string, height chain.Height) (entries []page.Entry, err error) {
	err = scriptPostings.each(s, []byte(id), s.blocks[height], func(e page.Entry) error {
		if e.Num() >= s.blocks[height+1] {
			return errEndOfRange
		}
		entries = append(entries, e)
		return nil
	})
	if errors.Is(err, errEndOfRange) {
		err = nil
	}
	return entries, err
}
