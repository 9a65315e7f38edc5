package mempool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// A batch ends at whichever of these comes first. They load a large mempool in few round
// trips and little memory, yet let a block in every second or so.
const (
	longestBatch = 2000
	largestBatch = 4 * size.MiB
)

// Fetch adds one batch of wanted transactions, and meanwhile downloads the next. vanished
// means that the node no longer had one of them, perhaps because it has mined it.
func (m *Mirror) Fetch(ctx context.Context, coins Coins) (vanished bool, err error) {
	batch := slices.DeleteFunc(m.ahead, func(tx *chain.Tx) bool { return !m.wants(tx.ID) })
	m.ahead = nil
	if len(batch) == 0 {
		first := m.nextDownload(nil)
		first.run(ctx, m.node)
		vanished = m.finish(first)
		if first.err != nil {
			m.ahead = first.txs
			return false, first.err
		}
		batch = first.txs
	}

	next := m.nextDownload(batch)
	var downloading sync.WaitGroup
	downloading.Go(func() { next.run(ctx, m.node) })
	err = m.admitBatch(batch, coins)
	downloading.Wait()
	vanished = m.finish(next) || vanished
	m.ahead = next.txs
	if err := errors.Join(err, next.err); err != nil {
		return false, err
	}

	if len(m.wanted) == 0 && cap(m.stack) > longestBatch { // give back the memory of a large load
		m.wanted = map[chain.TxID]struct{}{}
		m.stack = nil
	}
	return vanished, m.expire(time.Now())
}

func (m *Mirror) wants(id chain.TxID) bool {
	_, wanted := m.wanted[id]
	return wanted
}

// download is one request to the node.
type download struct {
	ids []chain.TxID

	txs  []*chain.Tx
	full bool // it was cut short at largestBatch
	err  error
}

// nextDownload takes the latest announcements off the stack, but for those in hand. They stay wanted.
func (m *Mirror) nextDownload(inHand []*chain.Tx) *download {
	taken := map[chain.TxID]bool{}
	for _, tx := range inHand {
		taken[tx.ID] = true
	}
	d := new(download)
	for len(m.stack) > 0 && len(d.ids) < m.batchLength {
		id := m.stack[len(m.stack)-1]
		m.stack = m.stack[:len(m.stack)-1]
		if m.wants(id) && !taken[id] {
			taken[id] = true
			d.ids = append(d.ids, id)
		}
	}
	return d
}

var errBatchFull = errors.New("the batch is full")

// run touches nothing but d, so it may run beside the Mirror's goroutine.
func (d *download) run(ctx context.Context, n Node) {
	if len(d.ids) == 0 {
		return
	}
	var total size.Bytes
	d.err = n.MempoolTxs(ctx, d.ids, func(tx *chain.Tx) error {
		d.txs = append(d.txs, tx)
		total += size.Bytes(len(tx.Raw))
		if total >= largestBatch {
			return errBatchFull
		}
		return nil
	})
	if errors.Is(d.err, errBatchFull) {
		d.full = true
		d.err = nil
	}
}

// finish deals with the transactions that a download did not bring, and reports whether the node lacked any.
func (m *Mirror) finish(d *download) (vanished bool) {
	rest := d.ids
	for _, tx := range d.txs { // they come in order
		passedOver := rest[:slices.Index(rest, tx.ID)]
		vanished = m.giveUp(passedOver) || vanished
		rest = rest[len(passedOver)+1:]
	}
	if d.err == nil && !d.full {
		m.batchLength = min(m.batchLength+len(d.ids), longestBatch)
		return m.giveUp(rest) || vanished
	}
	if d.full { // or the node would keep preparing what is not read
		m.batchLength = len(d.txs)
	}
	for _, id := range slices.Backward(rest) {
		m.stack = append(m.stack, id)
	}
	return vanished
}

// giveUp stops wanting transactions that the node lacks, and reports whether there were any.
func (m *Mirror) giveUp(ids []chain.TxID) bool {
	for _, id := range ids {
		delete(m.wanted, id)
	}
	return len(ids) > 0
}
