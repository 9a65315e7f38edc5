package store

import (
	"sync"

	"electrod/internal/chain"
)

// txBatchSize is enough to keep a slow disk busy, and bounds what is read in vain for a visitor that gives up.
const txBatchSize = 1024

// txBatch gathers items that each name a transaction by number, so that their txids can be read together.
type txBatch[T any] struct {
	snap  *Snapshot
	visit func(TxPosition, T) error
	txs   []TxPosition
	items []T
}

// withTxBatch has visit called, in order, for each item that fill adds. The numbers must not fall.
func withTxBatch[T any](
	s *Snapshot, pool *sync.Pool, fill func(*txBatch[T]) error, visit func(TxPosition, T) error,
) error {
	b, ok := pool.Get().(*txBatch[T])
	if !ok {
		b = new(txBatch[T])
	}
	b.snap = s
	b.visit = visit
	err := fill(b)
	if err == nil {
		err = b.flush()
	}
	*b = txBatch[T]{txs: b.txs[:0], items: b.items[:0]}
	pool.Put(b)
	return err
}

func (b *txBatch[T]) add(num chain.TxNum, item T) error {
	b.txs = append(b.txs, TxPosition{Num: num})
	b.items = append(b.items, item)
	if len(b.txs) < txBatchSize {
		return nil
	}
	return b.flush()
}

func (b *txBatch[T]) flush() error {
	if err := b.snap.fillTxs(b.txs); err != nil {
		return err
	}
	for i, tx := range b.txs {
		if err := b.visit(tx, b.items[i]); err != nil {
			return err
		}
	}
	b.txs = b.txs[:0]
	b.items = b.items[:0]
	return nil
}
