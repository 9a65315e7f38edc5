package main

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"electrod/bench/internal/shard"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// The model gives a script 4.9 entries and 0.11 coins on average, as 1.5 billion scripts,
// 7.4 billion entries and 170 million coins would. Spans are powers of two, in transactions:
// mainnet's, less shard.Bits.
const (
	reusedShare  = 0.11 // of scripts; their payments follow a Pareto distribution
	reuseShape   = 1.1
	mostPayments = 100_000
	unspentShare = 0.0424 // of payments

	leastAgeBits      = 4 // of a coin when it is spent: from within its block to about four years
	mostAgeBits       = 24
	leastLifetimeBits = 16 // over which a script is paid: from days to the whole chain
	mostLifetimeBits  = 26
)

// entry sorts by number.
type entry uint64

func newEntry(num chain.TxNum, role store.Role) entry { return entry(num)<<2 | entry(role) }

func (e entry) num() chain.TxNum { return chain.TxNum(e >> 2) }
func (e entry) role() store.Role { return store.Role(e & 3) }

// numBetween includes from and not to.
func (w *writer) numBetween(from, to chain.TxNum) chain.TxNum {
	return from + chain.TxNum(w.random.Uint64N(uint64(to-from)))
}

// span is spread evenly over the powers of two.
func (w *writer) span(leastBits, mostBits int) chain.TxNum {
	least := chain.TxNum(1) << (leastBits + w.random.IntN(mostBits-leastBits))
	return w.numBetween(least, 2*least)
}

func (w *writer) paymentCount() int {
	chance := w.random.Float64() / reusedShare
	if chance >= 1 {
		return 1
	}
	return int(min(2*math.Pow(chance, -1/reuseShape), mostPayments))
}

// drawHistory appends a script's entries, in order, and notes its coins.
func (w *writer) drawHistory(entries []entry, id shortid.ScriptID) []entry {
	payments := w.paymentCount()
	leastBits := min(leastLifetimeBits+bits.Len(uint(payments))/2, mostLifetimeBits-1) // busy scripts live longer
	lifetime := min(w.span(leastBits, mostLifetimeBits), w.txs-1)
	if payments == 1 {
		lifetime = 1
	}
	born := w.numBetween(1, w.txs-lifetime+1)
	firstCoin := len(w.coins)
	for range payments {
		funded := w.numBetween(born, born+lifetime)
		entries = append(entries, newEntry(funded, store.Funds))
		if w.random.Float64() < unspentShare {
			w.addCoin(id, funded)
			continue
		}
		spent := funded + w.span(leastAgeBits, mostAgeBits)
		if spent >= w.txs {
			spent = w.numBetween(funded, w.txs)
		}
		entries = append(entries, newEntry(spent, store.Spends))
	}
	slices.Sort(entries)
	slices.SortFunc(w.coins[firstCoin:], byPlace)
	return entries
}

// writeHistory loads every shard, as the first sync does. All but the first are empty.
func (w *writer) writeHistory() error {
	for number := range shard.Count {
		if err := w.writeHistoryShard(number); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeHistoryShard(number int) error {
	loader := w.store.LoadHistory(number)
	defer loader.Discard()
	if number == 0 {
		if err := w.addScripts(loader.Add); err != nil {
			return err
		}
	}
	return loader.Ingest()
}

type addFunc = func(shortid.Words, chain.TxNum, store.Role) error

// addScripts walks through the shard's IDs in random steps, and takes in the known scripts on its way.
func (w *writer) addScripts(add addFunc) error {
	const end = 1 << (64 - shard.Bits)
	meanStep := float64(end) / float64(w.scripts)
	w.outputs = make([]uint16, w.txs)
	known := w.known
	var id [shortid.Size]byte
	var entries []entry
	var at uint64
	for {
		at += 1 + uint64(w.random.ExpFloat64()*meanStep)
		shortid.Words{Hi: at, Lo: w.random.Uint64()}.Put(&id)
		for len(known) > 0 && bytes.Compare(known[0].id[:], id[:]) < 0 {
			if err := w.addEntries(add, (*[shortid.Size]byte)(&known[0].id), known[0].entries); err != nil {
				return err
			}
			known = known[1:]
		}
		if at >= end {
			return nil
		}
		entries = w.drawHistory(entries[:0], id)
		if err := w.addEntries(add, &id, entries); err != nil {
			return err
		}
	}
}

// addEntries makes one entry of those that share a transaction.
func (w *writer) addEntries(add addFunc, id *[shortid.Size]byte, entries []entry) error {
	w.manifest.Scripts++
	var roles store.Role
	for i, e := range entries {
		roles |= e.role()
		if i+1 < len(entries) && entries[i+1].num() == e.num() {
			continue
		}
		if err := add(shortid.ToWords(*id), e.num(), roles); err != nil {
			return err
		}
		w.manifest.Entries++
		roles = 0
	}
	return nil
}
