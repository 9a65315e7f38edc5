package mempool

import (
	"iter"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
)

// Snapshot is the mempool at one moment. Every input in it is a coin of its
// tip or an output in it, and none is spent twice. It is safe for concurrent use.
type Snapshot struct {
	txs            table
	byID, byScript index
	byCoin         index // spenders
	fees           histogram
	totalFee       chain.Amount
}

// Empty is a snapshot without transactions.
func Empty() *Snapshot {
	return &Snapshot{txs: newTable(), byID: newIndex(), byScript: newIndex(), byCoin: newIndex()}
}

// Len is the number of transactions.
func (s *Snapshot) Len() int { return s.txs.Len() }

// TotalFee is what they pay together.
func (s *Snapshot) TotalFee() chain.Amount { return s.totalFee }

// Tx finds a transaction, or returns nil.
func (s *Snapshot) Tx(id chain.TxID) *Tx {
	return s.byID.find(s.txs, id[:], func(tx *Tx) bool { return tx.ID == id })
}

// Spender finds the transaction that spends a coin, or returns nil.
func (s *Snapshot) Spender(coin shortid.CoinID) *Tx {
	return s.byCoin.find(s.txs, coin[:], func(tx *Tx) bool {
		return slices.ContainsFunc(tx.spent(), func(ref coinRef) bool { return ref.id == coin })
	})
}

// Arrival orders transactions by when they entered the pool, from 1.
type Arrival = handle

// After gives the transactions that came later than an arrival, the oldest first.
func (s *Snapshot) After(arrival Arrival) iter.Seq[*Tx] {
	return func(yield func(*Tx) bool) {
		s.txs.AscendGreaterOrEqual(row{handle: arrival + 1}, func(r row) bool { return yield(r.tx) })
	}
}

// Newest gives the transactions from the latest back.
func (s *Snapshot) Newest() iter.Seq[*Tx] {
	return func(yield func(*Tx) bool) { s.txs.Descend(func(r row) bool { return yield(r.tx) }) }
}

// History lists a script's transactions in the protocol's order: height 0 before -1, then by txid.
func (s *Snapshot) History(script shortid.ScriptID) []*Tx {
	var roots, children []*Tx
	s.byScript.each(s.txs, script[:], func(tx *Tx) bool {
		switch {
		case !slices.ContainsFunc(tx.coins, func(ref coinRef) bool { return ref.script == script }):
		case tx.Height() == 0:
			roots = append(roots, tx)
		default:
			children = append(children, tx)
		}
		return true
	})
	for _, txs := range [][]*Tx{roots, children} {
		slices.SortFunc(txs, func(a, b *Tx) int { return compareTxIDs(&a.ID, &b.ID) })
	}
	return append(roots, children...)
}

// FeeBin is the transactions that pay at least Rate, and less than the bin before.
type FeeBin struct {
	Rate  float64 // satoshis per virtual byte
	VSize int64
}

// FeeHistogram lists the bins that are not empty, highest rate first.
func (s *Snapshot) FeeHistogram() []FeeBin {
	var bins []FeeBin
	for bin := len(s.fees) - 1; bin >= 0; bin-- {
		if s.fees[bin] > 0 {
			bins = append(bins, FeeBin{float64(binFloor(bin)) / 100, s.fees[bin]})
		}
	}
	return bins
}

// histogram holds virtual bytes by fee rate, in hundredths of a satoshi cut to two
// significant digits, up to 9,900 satoshis.
type histogram [100 + 4*90]int64

func (h *histogram) add(tx *Tx, sign int64) {
	hundredths := max(int64(tx.Fee), 0) * 100 / int64(tx.vsize)
	bin := 0
	for hundredths >= 100 {
		hundredths /= 10
		bin += 90
	}
	h[min(bin+int(hundredths), len(h)-1)] += sign * int64(tx.vsize)
}

func binFloor(bin int) int64 {
	scale := int64(1)
	for bin >= 100 {
		bin -= 90
		scale *= 10
	}
	return int64(bin) * scale
}
