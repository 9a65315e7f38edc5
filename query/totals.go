package query

import (
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

const (
	// MaxCostlyTxs bounds the transactions that one request reads, where each costs the node a whole block.
	MaxCostlyTxs = 2000
	// CostlyTxs says why more are refused.
	CostlyTxs = "over 2000 transactions would each cost the node a whole block; " +
		"the server's operator can let it read the node's block files, or set txindex=1"
	// mostCounted bounds the entries that are counted anew for each request.
	mostCounted = 100_000
	// totalsStride is about how many entries are totalled between two saves of the progress.
	totalsStride = 2000
	// buriedAfter is the depth at which a block is taken to outlast reorgs.
	buriedAfter = 10
)

// ErrTooManyToTotal is the failure of ConfirmedTotals for a deep history of costly transactions.
var ErrTooManyToTotal = Errorf(TooCostly, "this address has too many transactions to total: %s", CostlyTxs)

// IsBuried reports whether a block is unlikely ever to leave the chain.
func (v View) IsBuried(height chain.Height) bool { return height <= v.Tip().Height-buriedAfter }

// AreCheap reports whether a transaction, and so presumably others, can be had without its whole block.
func (t Txs) AreCheap(ctx context.Context, sample TxPosition) bool {
	at, err := t.view.pinned.Chain.Locate(sample)
	return err == nil && t.view.service.fetcher.IsCheap(ctx, t.view.who, at)
}

// Totals are all that a script has received and spent, in the chain or in the mempool.
type Totals struct {
	Txs           int
	Funded, Spent Tally
}

// funding is what a script has received through a block.
type funding struct {
	through chain.BlockID
	txs     int
	funded  Tally
}

// savedFunding has one that is buried, and the latest.
type savedFunding [2]funding

// ConfirmedTotals needs no transaction of a script that has never spent, since its coins are all that it has received.
func (v View) ConfirmedTotals(ctx context.Context, hash chain.ScriptHash) (Totals, error) {
	script := v.ScriptID(hash)
	var totals Totals
	rows := v.CountRows()
	err := v.pinned.Chain.History(script, 0, v.Tip().Height+1, func(e store.HistoryEntry) error {
		if e.Role&store.Spends != 0 || totals.Txs == mostCounted { // for more, saved progress is cheaper
			return errEnough
		}
		totals.Txs++
		return rows.Step()
	})
	if errors.Is(err, errEnough) {
		return v.totalsFromTxs(ctx, hash)
	}
	if err != nil {
		return Totals{}, err
	}
	totals.Funded, err = v.confirmedCoins(script)
	return totals, err
}

// totalsFromTxs fetches every transaction that pays the script, as the index keeps no values of spent coins.
// It saves what it has worked out as it goes, so that the next call, even after a failure, reads only the rest.
func (v View) totalsFromTxs(ctx context.Context, hash chain.ScriptHash) (Totals, error) {
	script := v.ScriptID(hash)
	key := byTrust[shortid.ScriptID]{script, v.who.Trusted}
	saved, _ := v.service.fundings.Get(key)
	sum := funding{through: chain.BlockID{Height: -1}}
	for _, earlier := range saved {
		usable, err := v.HasBlock(earlier.through)
		if err != nil {
			return Totals{}, err
		}
		if usable {
			sum = earlier
		}
	}
	before := sum.txs
	for sum.through.Height < v.Tip().Height {
		entries, end, err := v.nextStride(script, sum.through.Height+1)
		if err != nil {
			return Totals{}, err
		}
		isMany := len(entries) > 0 && sum.txs+len(entries)-before > MaxCostlyTxs
		if isMany && !v.Txs().AreCheap(ctx, entries[0].TxPosition) {
			return Totals{}, ErrTooManyToTotal
		}
		if err := v.addFunding(ctx, &sum, hash, entries, end); err != nil {
			return Totals{}, err
		}
		if v.IsBuried(end) {
			saved[0] = sum
		}
		saved[1] = sum
		if sum.txs > 0 {
			v.service.fundings.Add(key, saved)
		}
	}
	unspent, err := v.confirmedCoins(script)
	return Totals{sum.txs, sum.funded, Tally{sum.funded.Count - unspent.Count, sum.funded.Sum - unspent.Sum}}, err
}

// nextStride lists a script's entries in whole blocks, which are all buried or all not.
func (v View) nextStride(script shortid.ScriptID, from chain.Height) (
	entries []store.HistoryEntry, end chain.Height, err error,
) {
	end = v.Tip().Height
	if v.IsBuried(from) {
		end -= buriedAfter
	}
	rows := v.CountRows()
	err = v.pinned.Chain.History(script, from, end+1, func(e store.HistoryEntry) error {
		if len(entries) > totalsStride && e.Height > entries[len(entries)-1].Height {
			end = e.Height - 1
			return errEnough
		}
		entries = append(entries, e)
		return rows.Step()
	})
	return entries, end, Ignoring(err, errEnough)
}

func (v View) addFunding(
	ctx context.Context, sum *funding, script chain.ScriptHash, entries []store.HistoryEntry, end chain.Height,
) (err error) {
	var paying []chain.TxID
	for _, e := range entries {
		if e.Role&store.Funds != 0 {
			paying = append(paying, e.ID)
		}
	}
	sum.txs += len(entries)
	sum.through.Height = end
	sum.through.Hash, err = v.BlockHash(end)
	if err != nil {
		return err
	}
	return v.Txs().Each(ctx, paying, func(tx Tx) error {
		for _, out := range tx.Outputs {
			if chain.HashScript(out.Script) == script {
				sum.funded.add(out.Value)
			}
		}
		return nil
	})
}

// MempoolTotals covers a script's unconfirmed transactions.
func (v View) MempoolTotals(script shortid.ScriptID) Totals {
	var totals Totals
	var net chain.Amount
	for _, tx := range v.pinned.Pool.History(script) {
		totals.Txs++
		net += tx.Net(script)
		tx.EachSpent(script, func(shortid.CoinID) { totals.Spent.Count++ })
		tx.EachOutput(script, func(_ chain.OutIndex, value chain.Amount) { totals.Funded.add(value) })
	}
	totals.Spent.Sum = totals.Funded.Sum - net
	return totals
}
