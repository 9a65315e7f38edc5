package store

import (
	"encoding/binary"
	"sync"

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

var historyBatches sync.Pool

// History visits a script's transactions in blocks from..to-1, in chain order.
// A txid that was mined twice is visited only at its first place, since
// Electrum rejects a history with repeats.
func (s *Snapshot) History(id shortid.ScriptID, from, to chain.Height, visit func(HistoryEntry) error) error {
	from = max(from, 0)
	to = min(to, s.Tip().Height+1)
	if from >= to {
		return nil
	}
	fill := func(b *txBatch[Role]) error {
		add := func(e page.Entry) error { return b.add(e.Num(), Role(e.Flags())) }
		return scriptPostings.each(s, shortid.ToWords(id), numRange{s.blocks[from], s.blocks[to]}, add)
	}
	repeats := repeatFinder{snap: s, whole: from == 0}
	return withTxBatch(s, &historyBatches, fill, func(tx TxPosition, role Role) error {
		repeat, err := repeats.isRepeat(tx)
		if repeat || err != nil {
			return err
		}
		return visit(HistoryEntry{tx, role})
	})
}

// repeatFinder goes through one history, and knows the coinbases that were also mined earlier (BIP 30).
// It spares a miner's history a lookup for each entry.
type repeatFinder struct {
	snap  *Snapshot
	whole bool            // the history is read from its start, so it also holds any earlier copy
	seen  map[uint64]bool // the first bytes of its coinbases
}

func (f *repeatFinder) isRepeat(tx TxPosition) (bool, error) {
	if tx.Pos != 0 || !f.mayRepeat(tx) {
		return false, nil
	}
	places, err := f.snap.FindTx(tx.ID)
	return len(places) > 0 && places[0].Num < tx.Num, err
}

func (f *repeatFinder) mayRepeat(coinbase TxPosition) bool {
	if f.snap.store.isMainnet {
		return coinbase.Height == 91_842 || coinbase.Height == 91_880 // BIP 34 has ruled out any more
	}
	if !f.whole {
		return true
	}
	if f.seen == nil {
		f.seen = map[uint64]bool{}
	}
	start := binary.LittleEndian.Uint64(coinbase.ID[:])
	met := f.seen[start]
	f.seen[start] = true
	return met
}

func (s *Snapshot) entriesIn(id string, height chain.Height) (entries []page.Entry, err error) {
	block := numRange{s.blocks[height], s.blocks[height+1]}
	err = scriptPostings.each(s, page.Scripts.ID([]byte(id)), block, func(e page.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}
